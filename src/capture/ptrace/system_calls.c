#include "capture/ptrace/system_calls.h"

#include <errno.h>
#include <sys/syscall.h>

#define FIRST_ADDRESS UINT64_C(0xffffffff00000000)

static const struct {
    const char *name;
    bool waits;
} calls[] = {
#define CALL(name, waits) [SYS_##name] = {"sys_" #name, waits},
#include "capture/ptrace/system_calls.def"
#undef CALL
};

uint64_t system_call_address(int64_t number)
{
    return FIRST_ADDRESS + (uint32_t)number;
}

struct span system_call_name(uint64_t address)
{
    uint64_t number = address - FIRST_ADDRESS;
    return span_of(number < ARRAY_SIZE(calls) && calls[number].name ? calls[number].name
                                                                    : "sys_other");
}

bool system_call_waits(int64_t number)
{
    return (uint64_t)number < ARRAY_SIZE(calls) && calls[number].waits;
}

bool system_call_was_interrupted(int64_t result)
{
    return result == -EINTR || (result <= -RESTART_FIRST && result >= -RESTART_LAST);
}
