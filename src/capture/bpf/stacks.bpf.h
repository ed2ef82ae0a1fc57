/* The host of capture/stack_choice.h at a tick: copies the current thread's stacks to the ring. */
#pragma once

#include "capture/bpf/chunks.bpf.h"

#define STACK_INLINE static __always_inline
#define STACK_FUNCTION __noinline
#define STACK_LOOP _Pragma("nounroll")

#define stack_read(request, to, size, address) \
    ((void)(request), !bpf_probe_read_user(to, size, (void *)(address)))
#define stack_copy(request, sp, top) copy_stack(sp, top)
#define stack_copy_links(request, fp) copy_links(fp)

static long note_end(struct task_struct *task __attribute__((unused)), struct vm_area_struct *area,
                     __u64 *end)
{
    *end = area->vm_end;
    return 0;
}

static __always_inline bool stack_mapping_reaches(__u64 sp, __u64 top)
{
    __u64 end = top;
    if (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_find_vma))
        bpf_find_vma(bpf_get_current_task_btf(), sp, note_end, &end, 0);
    return end >= top;
}

#include "capture/stack_choice.h"
