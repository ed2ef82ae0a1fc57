/* What labelling.c has learnt of one process. `{0}` is nothing. */
#pragma once

#include "base/strbuf.h"
#include "recorder/builds.h"

struct identity {
    /* These last until it execs. Each strbuf is a list of facts; see judge.h. */
    struct strbuf declared, script;
    bool has_declared, has_program;
    struct build_id build;
    bool is_excluded;
    bool was_sure; /* of its language, at the last ruling */

    struct strbuf place;
    bool has_place, is_place_excluded;
    uint64_t cgroups;  /* the snapshot's, when the place was found */
    int64_t next_look; /* at its place, where snapshots do not show it */
};

static inline void identity_forget_program(struct identity *identity)
{
    strbuf_deinit(&identity->declared);
    strbuf_deinit(&identity->script);
    identity->has_declared = identity->has_program = identity->is_excluded = false;
    identity->build = (struct build_id){0};
    identity->next_look = 0;
}

static inline void identity_deinit(struct identity *identity)
{
    identity_forget_program(identity);
    strbuf_deinit(&identity->place);
}

static inline struct strbuf identity_copy_facts(const struct strbuf *facts)
{
    struct strbuf copy = {0};
    if (facts->length)
        strbuf_add_span(&copy, strbuf_span(facts));
    return copy;
}

/* For a child, which may have been put in another cgroup. */
static inline struct identity identity_inherit(const struct identity *parent)
{
    struct identity child = *parent;
    child.declared = identity_copy_facts(&parent->declared);
    child.script = identity_copy_facts(&parent->script);
    child.place = identity_copy_facts(&parent->place);
    child.next_look = 0;
    return child;
}
