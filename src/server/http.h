/* A request and a response, as routes see them. */
#pragma once

#include <errno.h>
#include <semaphore.h>

#include "base/json_writer.h"
#include "query/question.h"
#include "store/role.h"

/* Its texts last until the response is sent. */
struct request {
    struct MHD_Connection *connection;
    const char *path;
    parameter_vector parameters; /* from the URL, decoded and in order */
    struct span body;
    int64_t arrival; /* "now", for this request */
    enum role role;  /* of the caller's key; ROLE_ANYONE if none was needed */

    const struct server_options *server;
    struct store *store;
    sem_t *decoders; /* take a turn to decode an upload */
    struct metrics *metrics;
    bool stopping;
};

/* `{0}` is an empty 200. */
struct response {
    unsigned status; /* if it is left 0: 200, or what an error's kind stands for */
    struct strbuf body;
    const char *content_type;
    const char *download_extension; /* set it to have a browser save the body, not show it */
    const char *allow;
    char location[64]; /* of a redirect, or "" */
    int64_t retry_seconds;
    bool ends_connection;
};

MUST_USE struct error *request_read_parameters(struct request *request);
void request_deinit(struct request *request);

/* NULL if it is absent. */
const char *request_header(const struct request *request, const char *name);
/* Whether the Content-Type is this one, whatever its parameters. */
bool request_has_type(const struct request *request, const char *media_type);
/* Sets `bytes` to the body without its Content-Encoding. They may point into `storage`. */
MUST_USE struct error *request_inflate(const struct request *request, size_t limit,
                                       struct strbuf *storage, struct span *bytes);
/* Its last value; NULL if that is empty or absent. */
const char *request_parameter(const struct request *request, const char *name);
/* Leaves `time` alone if the parameter is empty or absent. */
MUST_USE struct error *request_time(const struct request *request, const char *name, int64_t *time);
/* Its parameters, as a question to the server's store. */
struct question request_question(const struct request *request);

/* Makes the response a JSON object, whose members go between the two calls. */
struct json_writer response_begin_json(struct response *response);
void response_end_json(struct json_writer *json);
/* Replaces the body with {"error": MESSAGE}. */
void response_set_error(struct response *response, const struct error *error);
/* Takes the body. False if the connection has to be closed instead. */
bool response_send(struct response *response, const struct request *request);

/* Waits for one of a few turns: `CLEANUP(turn_endp) sem_t *turn = turn_take(turns);` */
static inline sem_t *turn_take(sem_t *turns)
{
    while (sem_wait(turns) != 0 && errno == EINTR)
        continue;
    return turns;
}

static inline void turn_end(sem_t *turns)
{
    sem_post(turns);
}
DEFINE_POINTER_CLEANUP(sem_t, turn_end)
