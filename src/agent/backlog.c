#include "agent/backlog.h"

/* In the order in which they are dropped. */
enum worth {
    WORTH_TOO_LARGE,
    WORTH_EMPTY,
    WORTH_SAMPLES,
};

size_t backlog_size_of(const struct service_profile *entry)
{
    return sizeof(*entry) + entry->labels.capacity + profile_size(&entry->profile);
}

static enum worth worth_of(const struct service_profile *entry, struct backlog_limits limits)
{
    if (backlog_size_of(entry) > limits.bytes)
        return WORTH_TOO_LARGE;
    return entry->profile.samples.count ? WORTH_SAMPLES : WORTH_EMPTY;
}

static void drop(struct service_profile *entry, struct backlog_losses *losses)
{
    losses->samples += (uint64_t)profile_total(&entry->profile, 0);
    losses->empty_profiles += !entry->profile.samples.count;
    strbuf_deinit(&entry->labels);
    profile_deinit(&entry->profile);
}

void backlog_trim(service_profile_vector *waiting, struct backlog_limits limits,
                  struct backlog_losses *losses)
{
    size_t count = waiting->count;
    size_t bytes = 0;
    vector_for_each(entry, waiting)
        bytes += backlog_size_of(entry);
    for (enum worth worth = WORTH_TOO_LARGE; worth <= WORTH_SAMPLES; worth++) {
        size_t kept = 0;
        vector_for_each(entry, waiting) {
            if ((count <= limits.profiles && bytes <= limits.bytes) ||
                worth_of(entry, limits) != worth) {
                waiting->items[kept++] = *entry;
                continue;
            }
            count--;
            bytes -= backlog_size_of(entry);
            drop(entry, losses);
        }
        waiting->count = kept;
    }
}
