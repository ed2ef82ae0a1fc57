/* V8's .cpuprofile, as Node.js, Deno and Chrome's developer tools write it. */
#include "formats/v8_profile.h"

/* Heap snapshots have `nodes` too, and heap profiles a `head`, but they hold other things. */
static bool cpuprofile_recognise(struct span bytes)
{
    CLEANUP(json_reader_deinit) struct json_reader json = {.text = bytes};
    struct span key;
    for (json_enter_object(&json); json_next_member(&json, &key);) {
        if (span_is(key, "timeDeltas"))
            return true;
        if (span_is(key, "head"))
            return json_find_member(&json, "functionName");
        if (span_is(key, "nodes")) {
            json_enter_array(&json);
            return json_next_item(&json) && json_find_member(&json, "callFrame");
        }
        /* The answer to the protocol's Profiler.stop, saved whole. */
        if (span_is(key, "profile"))
            json_enter_object(&json);
        else
            json_skip(&json);
    }
    return false;
}

static struct error *cpuprofile_read(struct reader *reader, struct span bytes)
{
    CLEANUP(json_reader_deinit) struct json_reader json = {.text = bytes};
    CLEANUP(v8_profile_deinit) struct v8_profile v8 = {0};
    v8_profile_parse(&v8, &json, reader->profile);
    if (!v8.tree.nodes.count)
        json_fail(&json, "the profile has no nodes");
    TRY(json_finish(&json));
    return v8_profiles_add(&v8, 1, reader, &json);
}

const struct format cpuprofile_format = {
    .name = "cpuprofile",
    .media_type = "application/json",
    .recognise = cpuprofile_recognise,
    .read = cpuprofile_read,
};
