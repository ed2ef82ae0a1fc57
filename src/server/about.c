#include "server/about.h"

#include "base/clock.h"
#include "server/server.h"

static void add_null(struct json_writer *json)
{
    json_add_raw(json, span_of("null"));
}

static void add_seen(struct json_writer *json, const struct store_outline *outline, int64_t time)
{
    if (outline->has_profiles)
        json_add_int(json, time / SECOND);
    else
        add_null(json);
}

struct error *handle_about(const struct request *request, struct response *response)
{
    if (request->parameters.count)
        return error_create(ERROR_USAGE, "%s takes no parameter \"%s\"", request->path,
                            request->parameters.items[0].name);
    CLEANUP(store_outline_deinit) struct store_outline outline = {0};
    TRY(store_outline(request->store, &outline));
    const struct server_options *server = request->server;
    struct json_writer json = response_begin_json(response);
    json_add_text(json_key(&json, "version"), SMOLDER_VERSION);
    json_add_text(json_key(&json, "mode"), server->is_view ? "view" : "serve");
    json_add_int(json_key(&json, "now"), request->arrival / SECOND);
    json_add_bool(json_key(&json, "keys"), guard_asks_for_keys(server->guard));
    if (request->role == ROLE_ANYONE)
        add_null(json_key(&json, "role"));
    else
        json_add_text(json_key(&json, "role"), role_name(request->role));
    json_add_int(json_key(&json, "max_upload_size"), server->limits.upload_size);
    json_add_bool(json_key(&json, "has_source"), server->source_paths.count);
    add_seen(json_key(&json, "first_seen"), &outline, outline.first_seen);
    add_seen(json_key(&json, "last_seen"), &outline, outline.last_seen);
    json_begin_object(json_key(&json, "default_types"));
    vector_for_each(choice, &outline.default_types)
        json_add_text(json_key(&json, choice->service), choice->type);
    json_end_object(&json);
    json_begin_array(json_key(&json, "timelines"));
    vector_for_each(choice, &outline.default_types) {
        if (choice->has_times)
            json_add_text(&json, choice->service);
    }
    json_end_array(&json);
    response_end_json(&json);
    return NULL;
}
