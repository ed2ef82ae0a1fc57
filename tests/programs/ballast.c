/* A library that makes whoever loads it 64 MiB larger. */
#include <string.h>

char ballast[64 << 20];

__attribute__((constructor)) static void fill(void)
{
    memset(ballast, 1, sizeof(ballast));
}
