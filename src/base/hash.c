#include "base/hash.h"

#include <sys/random.h>

uint64_t hash_seed = 0x243f6a8885a308d3;

__attribute__((constructor)) static void seed_hashes(void)
{
    uint64_t random;
    if (getrandom(&random, sizeof(random), GRND_NONBLOCK) == sizeof(random))
        hash_seed ^= random;
}

static uint64_t load(const char *bytes, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return value;
}

uint64_t hash_bytes(const void *bytes, size_t length)
{
    const char *at = bytes;
    uint64_t state = hash_seed * 0x9e3779b97f4a7c15 + length;
    uint64_t a = 0;
    uint64_t b = 0;
    if (length >= 8) {
        const char *end = at + length;
        for (; end - at > 16; at += 16)
            state = hash_fold(load(at, 8) ^ hash_seed, load(at + 8, 8) ^ state);
        a = load(end - MIN(length, 16), 8);
        b = load(end - 8, 8);
    } else if (length >= 4) {
        a = load(at, 4);
        b = load(at + length - 4, 4);
    } else if (length) {
        a = load(at, 1) | load(at + length / 2, 1) << 8 | load(at + length - 1, 1) << 16;
    }
    return hash_fold(hash_fold(a ^ hash_seed, b ^ state), 0xd1342543de82ef95);
}
