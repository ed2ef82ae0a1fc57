#include "mcp/stream.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"

struct stream {
    struct mcp_session *session;
    int input, output;
    struct strbuf line; /* of one that is too long, just enough to show that */
    bool has_ended;
};

static bool is_output_closed(void *stream)
{
    return poll(&(struct pollfd){((struct stream *)stream)->output}, 1, 0) > 0;
}

/* Either descriptor may have been left non-blocking by whoever started us. */
static struct error *send_all(struct stream *stream, struct span bytes)
{
    while (bytes.length && !stream->has_ended) {
        ssize_t count = write(stream->output, bytes.data, bytes.length);
        if (count >= 0)
            bytes = (struct span){bytes.data + count, bytes.length - (size_t)count};
        else if (errno == EAGAIN)
            poll(&(struct pollfd){stream->output, POLLOUT}, 1, -1);
        else if (errno == EPIPE || errno == ECONNRESET)
            stream->has_ended = true;
        else if (errno != EINTR)
            return error_from_errno(errno, "cannot write a reply");
    }
    return NULL;
}

static struct error *end_line(struct stream *stream)
{
    struct span line = strbuf_span(&stream->line);
    CLEANUP(strbuf_deinit) struct strbuf reply = {0};
    bool is_blank = line.length <= MESSAGE_MAX_SIZE && strspn(line.data, " \t\r") == line.length;
    stream->session->source.question.now = clock_wall();
    if (!is_blank && mcp_answer(stream->session, line, &reply) != MCP_ACCEPTED)
        strbuf_add_char(&reply, '\n');
    strbuf_set_length(&stream->line, 0);
    return send_all(stream, strbuf_span(&reply));
}

static struct error *take(struct stream *stream, struct span bytes)
{
    const char *end = bytes.data + bytes.length;
    struct span part;
    while (!stream->has_ended && span_split(&bytes, '\n', &part)) {
        strbuf_add(&stream->line, part.data,
                   MIN(part.length, MESSAGE_MAX_SIZE + 1 - stream->line.length));
        if (part.data + part.length < end)
            TRY(end_line(stream));
    }
    return NULL;
}

static struct error *receive(struct stream *stream)
{
    struct pollfd ends[] = {{stream->input, POLLIN}, {stream->output}};
    if (poll(ends, ARRAY_SIZE(ends), -1) < 0)
        return errno == EINTR ? NULL : error_from_errno(errno, "cannot wait for a message");
    if (ends[1].revents) {
        stream->has_ended = true;
        return NULL;
    }
    char bytes[KiB(16)];
    ssize_t count = read(stream->input, bytes, sizeof(bytes));
    if (count > 0)
        return take(stream, (struct span){bytes, (size_t)count});
    if (count < 0 && (errno == EINTR || errno == EAGAIN))
        return NULL;
    if (count < 0 && errno != ECONNRESET)
        return error_from_errno(errno, "cannot read a message");
    /* The last line may lack its line break. */
    TRY(end_line(stream));
    stream->has_ended = true;
    return NULL;
}

struct error *mcp_serve_stream(const struct mcp_session *session, int input, int output)
{
    struct mcp_session own = *session;
    struct stream stream = {&own, input, output};
    own.source.question.is_abandoned = is_output_closed;
    own.source.question.context = &stream;
    struct error *error = NULL;
    while (!error && !stream.has_ended)
        error = receive(&stream);
    strbuf_deinit(&stream.line);
    return error;
}
