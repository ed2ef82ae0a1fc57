#include "binary/allowance.h"

static size_t allowance = SIZE_MAX;

void allowance_set(size_t bytes)
{
    allowance = bytes;
}

size_t allowance_get(void)
{
    return allowance;
}
