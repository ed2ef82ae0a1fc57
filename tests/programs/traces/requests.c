/*
 * requests CASE SECONDS [LIBRARY...]
 *
 * Two threads serve requests of two kinds by turns, each request in a span of its own, and tidy up
 * outside any. At the end it prints the CPU time that each kind took. It is linked with sdk.c, or
 * loads that from the libraries: the first for one thread, and the last for the other.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "sdk.h"

#pragma weak sdk
#define NAMED __attribute__((noinline))

struct record {
    uint8_t trace_id[16], span_id[8];
    uint8_t valid, flags;
    uint16_t size;
    uint8_t attributes[4000];
};

enum {
    SEARCH = 0xaa,
    CHECKOUT = 0xbb,
};

static const char *const first_keys[] = {"span_name", NULL};
static const char *const all_keys[] = {"span_name", "http.route", "thread", NULL};
static const struct sdk *sdks[2] = {&sdk, &sdk};
static double seconds;
static int64_t start_up, spent[256];
static uint32_t requests;

static int64_t now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static int is_before(double share)
{
    return (double)(now(CLOCK_PROCESS_CPUTIME_ID) - start_up) < share * seconds * 1e9;
}

#define SPINNER(name, rounds)                                \
    NAMED static void name(uint32_t unit)                    \
    {                                                        \
        for (uint64_t i = unit * (uint64_t)(rounds); i; i--) \
            __asm__ volatile("");                            \
    }

SPINNER(search, 6)
SPINNER(checkout, 3)
SPINNER(tidy, 1)
SPINNER(bystand, 2)
SPINNER(half_written, 4)
SPINNER(half_named, 5)
SPINNER(dangling, 7)
SPINNER(too_long, 8)

static void add(struct record *record, uint8_t key, const char *value)
{
    uint8_t *at = record->attributes + record->size;
    at[0] = key;
    at[1] = (uint8_t)strlen(value);
    memcpy(at + 2, value, at[1]);
    record->size += 2 + at[1];
}

/* Both ids are the kind, zeros, and the request's number. */
static uint32_t fill(struct record *record, uint8_t kind, const char *name)
{
    uint32_t number = __atomic_add_fetch(&requests, 1, __ATOMIC_RELAXED);
    *record = (struct record){{kind}, {kind}, 1, 1};
    record->trace_id[14] = record->span_id[6] = (uint8_t)(number >> 8);
    record->trace_id[15] = record->span_id[7] = (uint8_t)number;
    add(record, 1, "/replaced");
    add(record, 0, name);
    add(record, 1, "/shop");
    add(record, 2, "theirs");
    return 100000 + number * 7919 % 100003;
}

static void handle(const struct sdk *tracer, uint8_t kind, const char *name, void work(uint32_t))
{
    struct record record;
    uint32_t unit = fill(&record, kind, name);
    int64_t start = now(CLOCK_THREAD_CPUTIME_ID);
    tracer->attach(&record);
    work(unit);
    tracer->attach(NULL);
    __atomic_add_fetch(&spent[kind], now(CLOCK_THREAD_CPUTIME_ID) - start, __ATOMIC_RELAXED);
}

static void *serve(void *tracer)
{
    while (is_before(1)) {
        handle(tracer, SEARCH, "search", search);
        handle(tracer, CHECKOUT, "checkout", checkout);
        tidy(150000);
    }
    return NULL;
}

/* It is there before any library is loaded, and never uses one. */
static void *run_bystander(void *unused)
{
    while (is_before(0.3))
        bystand(100000);
    return unused;
}

static void misbehave(const struct sdk *tracer)
{
    while (is_before(1)) {
        struct record record;
        uint32_t unit = fill(&record, SEARCH, "search");
        tracer->attach(&record);
        record.valid = 0;
        tracer->attach(&record);
        half_written(unit);
        memset(record.span_id, 0, sizeof(record.span_id));
        record.valid = 1;
        tracer->attach(&record);
        half_named(unit);
        tracer->attach((void *)0x123456780);
        dangling(unit);
        fill(&record, SEARCH, "search");
        record.size = UINT16_MAX;
        memset(record.attributes + 100, 1, sizeof(record.attributes) - 100);
        tracer->attach(&record);
        too_long(unit);
        tracer->attach(NULL);
    }
}

NAMED static void nap(uint32_t unit)
{
    usleep(unit / 20);
    __asm__ volatile(""); /* no tail call */
}

NAMED static void hang(uint32_t unit)
{
    (void)unit;
    puts("");
    fflush(stdout);
    pause();
}

static const struct sdk *load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        abort();
    return dlsym(library, "sdk");
}

int main(int count, char **words)
{
    const char *which = words[1];
    seconds = strtod(words[2], NULL);
    start_up = now(CLOCK_PROCESS_CPUTIME_ID);
    pthread_t bystander;
    pthread_t second;
    if (count > 3) {
        pthread_create(&bystander, NULL, run_bystander, NULL);
        sdks[0] = load(words[3]);
        sdks[1] = load(words[count - 1]);
    }
    if (strcmp(which, "late") == 0) {
        while (is_before(0.2))
            tidy(150000);
        sdks[0]->publish("unknown_service:requests", first_keys);
        while (is_before(0.3))
            tidy(150000);
    }
    sdks[0]->publish("shop", all_keys);
    if (strcmp(which, "fork") == 0) {
        if (fork())
            return wait(NULL) < 0;
        start_up = 0;
    }
    if (strcmp(which, "bad") == 0)
        misbehave(sdks[0]);
    if (strcmp(which, "hang") == 0)
        handle(sdks[0], CHECKOUT, "checkout", hang);
    for (int i = 0; strcmp(which, "nap") == 0 && i < 40; i++) {
        handle(sdks[0], SEARCH, "search", search);
        handle(sdks[0], CHECKOUT, "checkout", nap);
    }
    pthread_create(&second, NULL, serve, (void *)sdks[1]);
    serve((void *)sdks[0]);
    pthread_join(second, NULL);
    printf("%lld %lld\n", (long long)spent[SEARCH], (long long)spent[CHECKOUT]);
    fflush(stdout);
    if (strcmp(which, "exec") == 0)
        execlp("sh", "sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done", NULL);
    return 0;
}
