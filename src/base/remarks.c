#include "base/remarks.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/map.h"
#include "base/strbuf.h"

#define RATION_TIME (3600 * SECOND)

enum {
    MAX_REMEMBERED = 4096,
};

static bool is_rationed;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map said;   /* by a hash of the text */
static struct map counts; /* by format, of those since `counted_from` */
static int64_t counted_from;

void remarks_ration(void)
{
    is_rationed = true;
}

/* Its number among those of its format in this hour, from 1; or 0 if it is not to be said. */
static uint64_t admit(const char *format, struct span text)
{
    int64_t now = clock_monotonic();
    if (!counts.count || now - counted_from >= RATION_TIME) {
        map_deinit(&counts);
        counted_from = now;
    }
    uint64_t key = hash_bytes(text.data, text.length);
    struct map_entry *count = map_put(&counts, (uintptr_t)format);
    if (count->value == REMARKS_AN_HOUR || map_find(&said, key))
        return 0;
    if (said.count == MAX_REMEMBERED)
        map_deinit(&said);
    map_put(&said, key);
    return ++count->value;
}

void remark(const char *format, ...)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&text, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&lock);
    uint64_t number = is_rationed ? admit(format, strbuf_span(&text)) : 1;
    pthread_mutex_unlock(&lock);
    if (number)
        log_message("%s%s", strbuf_text(&text),
                    number == REMARKS_AN_HOUR ? " (no more of this kind for up to an hour)" : "");
}
