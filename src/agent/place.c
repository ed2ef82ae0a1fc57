#include "agent/place.h"

#include <ctype.h>

#include "agent/cgroup.h"
#include "recorder/labels.h"

#define HEX "0123456789abcdef"

/* Parts of a path. */
struct place {
    struct span unit, container, pod;
};

static struct span without_ending(struct span text, const char *ending)
{
    text.length -= span_ends_with(text, ending) ? strlen(ending) : 0;
    return text;
}

/* The longest end of `text` that is made of those bytes. */
static struct span end_made_of(struct span text, const char *bytes)
{
    size_t start = text.length;
    while (start && text.data[start - 1] && strchr(bytes, text.data[start - 1]))
        start--;
    return (struct span){text.data + start, text.length - start};
}

static bool contains(struct span text, struct span part)
{
    return text.length && memmem(text.data, text.length, part.data, part.length);
}

/* ID, RUNTIME-ID, RUNTIME-ID.scope or SLICE:RUNTIME:ID. */
static struct span find_container(struct span part)
{
    part = without_ending(part, ".scope");
    struct span id = end_made_of(part, HEX);
    struct span before = {part.data, part.length - id.length};
    bool is_set_off = !before.length || span_ends_with(before, "-") || span_ends_with(before, ":");
    /* That is the process which watches a container, from outside. */
    if (id.length != CONTAINER_ID_LENGTH || !is_set_off || span_ends_with(before, "conmon-"))
        return (struct span){0};
    return id;
}

/* podUID; or with systemd as the driver, kubepods-CLASS-podUID.slice, with _ for -. */
static struct span find_pod(struct span part)
{
    struct span slice = {0};
    span_split(&part, ':', &slice);
    slice = without_ending(slice, ".slice");
    /* A static pod's has no dashes. */
    for (size_t length = 32; length <= 36 && length <= slice.length; length += 4) {
        struct span before = {slice.data, slice.length - length};
        if (end_made_of(slice, HEX "-_").length >= length &&
            (span_is(before, "pod") || span_ends_with(before, "-pod")))
            return (struct span){slice.data + before.length, length};
    }
    return (struct span){0};
}

static struct place parse_path(struct span path, struct span own, bool runs_us)
{
    struct place place = {0};
    bool is_in_unit = false; /* which may have made cgroups of any name beneath it */
    for (struct span part; span_split(&path, '/', &part);) {
        struct span pod = find_pod(part);
        struct span container = find_container(part);
        if (pod.length)
            place = (struct place){.pod = pod};
        /* A pod's container may run others, of which Kubernetes knows nothing. */
        if (container.length &&
            (place.pod.length ? !place.container.length : !contains(own, container)))
            place.container = container;
        if (pod.length || container.length) {
            place.unit.length = 0;
            is_in_unit = false;
        } else if (!is_in_unit && span_ends_with(part, ".service") &&
                   !span_starts_with(part, "user@")) {
            is_in_unit = true;
            char whole[260];
            snprintf(whole, sizeof(whole), "/%.*s", (int)part.length, part.data);
            if (runs_us || !contains(own, span_of(whole)))
                place.unit = without_ending(part, ".service");
        }
    }
    return place;
}

/* As systemd-run makes up: run-u12, run-r5f0c..., run-p30-i31. */
static bool is_made_up(struct span unit)
{
    if (!span_starts_with(unit, "run-") || unit.length < 6 || !strchr("rup", unit.data[4]))
        return false;
    return isxdigit((unsigned char)unit.data[5]) &&
           end_made_of(unit, HEX "-i").length == unit.length - 5;
}

static void add_unit(struct span unit, struct strbuf *facts)
{
    /* systemd puts this before a name that the kernel might use. */
    if (span_starts_with(unit, "_"))
        unit = (struct span){unit.data + 1, unit.length - 1};
    struct span instance = unit;
    struct span template = {0};
    span_split(&instance, '@', &template);
    /* These count replicas or connections, and would each make a service. */
    if (instance.length && (isdigit((unsigned char)*instance.data) ||
                            end_made_of(instance, HEX).length >= MAX(instance.length, 16U)))
        unit = template;
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    for (size_t i = 0; i < unit.length; i++) {
        const char *at = unit.data + i;
        bool is_escape = i + 3 < unit.length && at[0] == '\\' && at[1] == 'x' &&
                         isxdigit((unsigned char)at[2]) && isxdigit((unsigned char)at[3]);
        strbuf_add_char(&name,
                        (char)(is_escape ? strtol((char[]){at[2], at[3], 0}, NULL, 16) : *at));
        i += is_escape ? 3 : 0;
    }
    if (*strbuf_text(&name) && !is_made_up(unit))
        labels_add(facts, FACT_UNIT, strbuf_span(&name));
}

void place_parse(struct span cgroups, struct span own, bool runs_us, struct strbuf *facts)
{
    /* A runtime need not move a container in every hierarchy, so the most telling one counts. */
    struct place best = {0};
    int best_rank = 0;
    for (struct cgroup_line line; cgroup_next_line(&cgroups, &line);) {
        struct place place = parse_path(without_ending(line.path, " (deleted)"), own, runs_us);
        int rank =
            4 * (place.container.length > 0) + 2 * (place.pod.length > 0) + (place.unit.length > 0);
        if (rank > best_rank) {
            best = place;
            best_rank = rank;
        }
    }
    if (best.pod.length) {
        size_t start = facts->length + strlen(FACT_POD_UID);
        labels_add(facts, FACT_POD_UID, best.pod);
        for (char *at = facts->data + start; (at = strchr(at, '_'));)
            *at = '-';
    }
    if (best.container.length)
        labels_add(facts, FACT_CONTAINER_ID, best.container);
    else
        add_unit(best.unit, facts);
}
