#include "agent/notices.h"

#include <ctype.h>

#include "base/hash.h"

static uint64_t identify(const char *cause)
{
    uint64_t hash = 0;
    for (; *cause; cause++) {
        if (!isdigit((unsigned char)*cause))
            hash = hash_u64(hash + (unsigned char)*cause);
    }
    return hash | 1;
}

bool notices_admit(struct notices *notices, const char *cause, int64_t now)
{
    uint64_t id = identify(cause);
    /* Its own, or else an unused one, or else the oldest. */
    struct notice *slot = notices->said;
    for (struct notice *other = slot + 1; other < notices->said + NOTICES_AT_ONCE; other++) {
        if (slot->cause && slot->cause != id &&
            (other->cause == id || !other->cause || other->said_at < slot->said_at))
            slot = other;
    }
    if (slot->cause == id && slot->is_standing)
        return false;
    if (slot->cause && now - slot->said_at < NOTICES_QUIET_TIME)
        return false;
    *slot = (struct notice){id, now, true};
    return true;
}

bool notices_clear(struct notices *notices)
{
    bool was_standing = false;
    for (size_t i = 0; i < NOTICES_AT_ONCE; i++) {
        was_standing |= notices->said[i].is_standing;
        notices->said[i].is_standing = false;
    }
    return was_standing;
}
