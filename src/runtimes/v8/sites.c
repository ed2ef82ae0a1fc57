/* Remembers what each call site stands for, until the next full collection. */
#include "runtimes/v8/frame.h"

static uint64_t site_key(const struct v8_frame *frame, uint64_t bytecode)
{
    return v8_site_key(frame->reader.known->sample.epoch, frame->walk->pc + frame->walk->exact,
                       bytecode);
}

void v8_keep_site(const struct v8_frame *frame, uint64_t bytecode, size_t first)
{
    struct v8_process *known = frame->reader.known;
    const struct trace *trace = frame->trace;
    if (!known->sample.settled_epoch || first == trace->managed.count ||
        vector_last(&trace->managed).inlined)
        return;
    for (size_t i = first; i < trace->managed.count; i++)
        if (!trace->managed.items[i].function)
            return;
    map_put(&known->sites, site_key(frame, bytecode))->value = known->site_frames.count;
    for (size_t i = first; i < trace->managed.count; i++) {
        const struct managed_frame *kept = &trace->managed.items[i];
        vector_push(&known->site_frames,
                    (struct v8_site_frame){i == first ? site_key(frame, bytecode) : 0,
                                           kept->function, kept->line, kept->tier, kept->inlined});
    }
    trace_set_known(trace, site_key(frame, bytecode));
}

/* `guess` may be NULL, or just beyond the last. */
static inline const struct v8_site_frame *find_site(const struct v8_frame *frame, uint64_t key,
                                                    const struct v8_site_frame *guess)
{
    const struct v8_process *known = frame->reader.known;
    if (!known->sample.epoch)
        return NULL;
    if (!guess || guess == known->site_frames.items + known->site_frames.count ||
        guess->key != key) {
        const struct map_entry *entry = map_find(&known->sites, key);
        if (!entry)
            return NULL;
        guess = &known->site_frames.items[entry->value];
    }
    /* If the walker is still taking notes, its own table may have lost the site. */
    if (frame->trace->report.length > 2 * sizeof(struct report_item))
        trace_set_known(frame->trace, key);
    return guess;
}

/* Returns the site that was kept after it, which is often its caller. */
static inline const struct v8_site_frame *add_site(struct trace *trace,
                                                   const struct v8_site_frame *site)
{
    do {
        vector_reserve(&trace->managed, 1);
        trace->managed.items[trace->managed.count++] =
            (struct managed_frame){.function = site->function,
                                   .line = site->line,
                                   .host = (uint32_t)trace->native.count - 1,
                                   .inlined = site->inlined,
                                   .tier = site->tier};
        site->function->users++;
    } while (site++->inlined);
    return site;
}

bool v8_add_interpreted_site(const struct v8_frame *frame, uint64_t bytecode)
{
    const struct v8_site_frame *site = find_site(frame, site_key(frame, bytecode), NULL);
    return site && add_site(frame->trace, site);
}

enum step v8_step_through_sites(const struct v8_frame *frame)
{
    const struct v8_site_frame *site = find_site(frame, site_key(frame, 0), NULL);
    if (!site)
        return STEP_DECLINED;
    struct walk *walk = frame->walk;
    uint64_t fp = frame->fp;
    walk->known = 0;
    while (site) {
        const struct v8_site_frame *next = add_site(frame->trace, site);
        if (fp < walk->sp || walk_return(walk, fp + V8_FP_RETURN + sizeof(fp)) != STEP_ON)
            return STEP_STUCK;
        walk_defer(walk, ARCH_FP, fp);
        site = walk_read(walk, fp, &fp) ? find_site(frame, site_key(frame, 0), next) : NULL;
    }
    return STEP_ON;
}
