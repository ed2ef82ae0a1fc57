/*
 * Looks one address up in the kernel's own symbol table, when user space runs it. Having the kernel
 * print all of /proc/kallsyms would cost more than the rest of a short recording.
 */
#pragma once

#include "capture/bpf/kernel_types.bpf.h"

__u64 asked_address;
/* "function", "function [module]", or the address in hex. */
char answered_name[256];

SEC("syscall")
int name_address(void *context __attribute__((unused)))
{
    static const char format[] = "%ps";
    __u64 address = asked_address;
    return bpf_snprintf(answered_name, sizeof(answered_name), format, &address, sizeof(address)) <
           0;
}
