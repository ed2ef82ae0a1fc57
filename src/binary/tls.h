/* How a binary's own code reaches a thread-local variable, so that we can from outside. */
#pragma once

#include "binary/binary.h"

/* A `slot` is in the binary's GOT, and means something once the loader has filled it in. */
enum tls_access {
    TLS_NONE,
    TLS_LOCAL_EXEC,      /* the variable is at `offset` from the thread pointer */
    TLS_INITIAL_EXEC,    /* the slot has such an offset, to which `offset` is added */
    TLS_DESCRIPTOR,      /* the slot is a TLS descriptor, and the variable `offset` beyond that */
    TLS_GENERAL_DYNAMIC, /* the slot has a module's number, and then an offset in its block */
    TLS_LOCAL_DYNAMIC,   /* the slot has a module's number; `offset` is in its block */
};

struct tls_variable {
    enum tls_access access;
    uint64_t slot;
    int64_t offset;
    bool is_imported;
};

/* TLS_NONE if the binary neither has nor uses it, or has it but gives no way there. */
struct tls_variable binary_find_tls(struct binary *binary, const char *name);
/* Whether it is musl's loader, whose table of a thread's blocks is not like glibc's. */
bool binary_is_musl(struct binary *binary);
