/*
 * See sdk.h. With VARIABLE_ONLY it has just the variable, and with NO_VARIABLE all but that. With
 * PADDING, the variable is not at the start of its block; and ALIGNMENT is the block's.
 */
#define _GNU_SOURCE
#include "sdk.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifndef ALIGNMENT
#define ALIGNMENT 8
#endif
#ifdef PADDING
__thread char padding[PADDING] __attribute__((aligned(ALIGNMENT))) = {1};
#endif

#ifdef NO_VARIABLE
extern
#endif
    __thread const void *volatile otel_thread_ctx_v1;

#ifndef VARIABLE_ONLY

struct header {
    char signature[8];
    uint32_t version, payload_size;
    uint64_t published_at;
    const char *payload;
};

struct message {
    size_t size;
    char bytes[1000];
};

/* A length may take more bytes than it needs, so each takes two. */
static void add(struct message *message, int field, const void *bytes, size_t size)
{
    char *at = message->bytes + message->size;
    *at++ = (char)(field << 3 | 2);
    *at++ = (char)(size | 0x80);
    *at++ = (char)(size >> 7);
    memcpy(at, bytes, size);
    message->size += 3 + size;
}

static struct message text_value(const char *text)
{
    struct message value = {0};
    add(&value, 1, text, strlen(text));
    return value;
}

static void add_pair(struct message *message, int field, const char *key, struct message value)
{
    struct message pair = text_value(key);
    add(&pair, 2, value.bytes, value.size);
    add(message, field, pair.bytes, pair.size);
}

static void encode(const char *service, const char *const *keys, struct message *context)
{
    struct message resource = {0};
    add_pair(&resource, 1, "service.name", text_value(service));
    add_pair(&resource, 1, "service.version", text_value("4.1"));
    add_pair(&resource, 1, "deployment.environment.name", text_value("staging"));
    add_pair(&resource, 1, "token", text_value("hush"));
    add(context, 1, resource.bytes, resource.size);
    add_pair(context, 2, "threadlocal.schema_version", text_value("tlsdesc_v1_dev"));
    struct message array = {0};
    for (; *keys; keys++) {
        struct message key = text_value(*keys);
        add(&array, 1, key.bytes, key.size);
    }
    struct message value = {0};
    add(&value, 5, array.bytes, array.size);
    add_pair(context, 2, "threadlocal.attribute_key_map", value);
}

static void publish(const char *service, const char *const *keys)
{
    static struct header *header;
    if (!header) {
        int file = memfd_create("OTEL_CTX", MFD_CLOEXEC);
        if (file < 0 || ftruncate(file, sizeof(*header)) != 0)
            abort();
        header = mmap(NULL, sizeof(*header), PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
        close(file);
        madvise(header, sizeof(*header), MADV_DONTFORK);
    }
    struct message *payload = calloc(1, sizeof(*payload));
    encode(service, keys, payload);
    __atomic_store_n(&header->published_at, 0, __ATOMIC_SEQ_CST);
    *header = (struct header){"OTEL_CTX", 2, (uint32_t)payload->size, 0, payload->bytes};
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    __atomic_store_n(&header->published_at, now.tv_sec * 1000000000 + now.tv_nsec,
                     __ATOMIC_SEQ_CST);
}

static void attach(const void *record)
{
    otel_thread_ctx_v1 = record;
}

const struct sdk sdk = {publish, attach};

#endif
