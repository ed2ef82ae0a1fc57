/* This process's resident memory. */
#pragma once

#include "base/macros.h"

/* In bytes, with the pages of mapped files; 0 if /proc does not say. It takes three system calls.
 */
size_t resident_size(void);
