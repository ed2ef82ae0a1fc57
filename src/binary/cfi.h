/*
 * A binary's unwind rules: DWARF call frame information, from .eh_frame, or from .debug_frame in
 * the binary or its debug file. Nothing is decoded until an address is asked for, and then only the
 * entry that covers it. For one thread at a time.
 */
#pragma once

#include "binary/cfi_row.h"

struct cfi;

/* Borrows `binary`. */
struct cfi *cfi_create(struct binary *binary);
void cfi_destroy(struct cfi *cfi);

/* The addresses that one entry covers, which are usually one function's. */
struct cfi_range {
    uint64_t start, end;
};

/*
 * The rules in force at `address`. If there are none that we can follow, returns false, and `range`
 * is that of the nearest entry that starts at or before the address, or zeros.
 */
bool cfi_find(struct cfi *cfi, uint64_t address, struct cfi_range *range, struct cfi_row *row);
