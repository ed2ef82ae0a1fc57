#include "markers/process_context.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "outlet/memory.h"
#include "profile/recorded.h"

#define SIGNATURE "OTEL_CTX"

#ifndef PR_SET_VMA
#define PR_SET_VMA 0x53564d41
#define PR_SET_VMA_ANON_NAME 0
#endif

struct process_context {
    char signature[8];
    uint32_t version;
    uint32_t payload_size;
    uint64_t published_at;
    const uint8_t *payload;
    uint8_t room[4064];
};

enum owner {
    OWNER_UNKNOWN,
    OWNER_WE,
    OWNER_WE_AFTER_FORK, /* so there is no need to look for the program's */
    OWNER_PROGRAM,
};

static enum owner owner;
static struct process_context *published;
static pid_t publisher; /* a child that was made without fork's handlers has no such mapping */
static unsigned last_round;

/* How many mappings are named as process contexts are. */
static unsigned count_contexts(void)
{
    static const char name[] = ":" SIGNATURE;
    int fd = (int)syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    unsigned count = 0;
    size_t matched = 0;
    char text[1024];
    for (long size; (size = syscall(SYS_read, fd, text, sizeof(text))) > 0;) {
        for (long i = 0; i < size; i++) {
            matched = text[i] == name[matched] ? matched + 1 : text[i] == name[0];
            count += !name[matched];
            matched = name[matched] ? matched : 0;
        }
    }
    memory_close_file(fd);
    return count;
}

/* Protobuf is written from the end, so that each length is known. These return the new start. */
static uint8_t *prefix_field(uint8_t *start, const uint8_t *end, unsigned number)
{
    size_t length = (size_t)(end - start);
    if (length > 127)
        *--start = (uint8_t)(length >> 7);
    *--start = (uint8_t)(length > 127 ? length | 128 : length);
    *--start = (uint8_t)(number << 3 | 2);
    return start;
}

/* Field 1 is both KeyValue's `key` and AnyValue's `string_value`. */
static uint8_t *prefix_text(uint8_t *end, const char *text)
{
    uint8_t *start = end;
    for (size_t i = strlen(text); i--;)
        *--start = (uint8_t)text[i];
    return prefix_field(start, end, 1);
}

/* Makes the AnyValue from `start` to `end` one of ProcessContext's `attributes`. */
static uint8_t *prefix_attribute(uint8_t *start, const uint8_t *end, const char *key)
{
    return prefix_field(prefix_text(prefix_field(start, end, 2), key), end, 2);
}

static const uint8_t *encode(uint8_t *end)
{
    uint8_t *start = end;
    for (int key = KEY_REGION; key >= 0; key--) {
        const char *name = key == KEY_SPAN_NAME ? SAMPLE_SPAN_NAME : "";
        start =
            prefix_field(prefix_text(start, key == KEY_REGION ? SAMPLE_REGION : name), start, 1);
    }
    start = prefix_attribute(prefix_field(start, end, 5), end, "threadlocal.attribute_key_map");
    return prefix_attribute(prefix_text(start, "tlsdesc_v1_dev"), start,
                            "threadlocal.schema_version");
}

static struct process_context *map_context(void)
{
    int fd = memory_create_file(SIGNATURE, sizeof(struct process_context));
    if (fd < 0)
        return memory_map(sizeof(struct process_context));
    void *memory =
        mmap(NULL, sizeof(struct process_context), PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    memory_close_file(fd);
    return memory == MAP_FAILED ? NULL : memory;
}

static void publish(void)
{
    struct process_context *context = map_context();
    if (!context)
        return;
    madvise(context, sizeof(*context), MADV_DONTFORK);
    uint8_t *end = context->room + sizeof(context->room);
    memcpy(context->signature, SIGNATURE, sizeof(context->signature));
    context->version = 2;
    context->payload = encode(end);
    context->payload_size = (uint32_t)(end - context->payload);
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    __atomic_store_n(&context->published_at, now.tv_sec * UINT64_C(1000000000) + now.tv_nsec,
                     __ATOMIC_SEQ_CST);
    prctl(PR_SET_VMA, PR_SET_VMA_ANON_NAME, context, sizeof(*context), SIGNATURE);
    publisher = getpid();
    __atomic_store_n(&published, context, __ATOMIC_RELEASE);
}

bool process_context_has_our_keys(void)
{
    enum owner known = __atomic_load_n(&owner, __ATOMIC_RELAXED);
    if (known == OWNER_WE || known == OWNER_PROGRAM ||
        !__atomic_compare_exchange_n(&owner, &known, OWNER_WE, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED))
        return known != OWNER_PROGRAM;
    int saved = errno;
    bool is_ours = known == OWNER_WE_AFTER_FORK || !count_contexts();
    if (is_ours)
        publish();
    else
        __atomic_store_n(&owner, OWNER_PROGRAM, __ATOMIC_RELAXED);
    errno = saved;
    return is_ours;
}

void process_context_review(unsigned round)
{
    unsigned last = __atomic_load_n(&last_round, __ATOMIC_RELAXED);
    if (round <= last || !__atomic_load_n(&published, __ATOMIC_ACQUIRE) ||
        !__atomic_compare_exchange_n(&last_round, &last, round, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED))
        return;
    int saved = errno;
    if (publisher == getpid() && count_contexts() > 1) {
        __atomic_store_n(&owner, OWNER_PROGRAM, __ATOMIC_RELAXED);
        struct process_context *ours = __atomic_exchange_n(&published, NULL, __ATOMIC_ACQUIRE);
        if (ours)
            munmap(ours, sizeof(*ours));
    }
    errno = saved;
}

void process_context_leave_parent(void)
{
    published = NULL;
    last_round = 0;
    if (owner != OWNER_WE_AFTER_FORK)
        owner = owner == OWNER_WE ? OWNER_WE_AFTER_FORK : OWNER_UNKNOWN;
}
