/* The host of capture/wait_choice.h in a thread that has just been woken. */
#pragma once

#include "capture/bpf/arch.bpf.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct super_block {
    unsigned long s_magic;
};

struct inode {
    unsigned short i_mode;
    __u32 i_rdev;
    struct super_block *i_sb;
};

struct file {
    struct inode *f_inode;
    void *private_data;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct rb_node {
    struct rb_node *rb_right, *rb_left;
};

struct rb_root {
    struct rb_node *rb_node;
};

struct rb_root_cached {
    struct rb_root rb_root;
};

struct eventpoll {
    struct rb_root_cached rbr;
};

struct epoll_filefd {
    struct file *file;
};

/* It begins with its node. */
struct epitem {
    struct epoll_filefd ffd;
};

#pragma clang attribute pop

enum {
    ANONYMOUS_INODES = 0x09041934,
    PIDFD_INODES = 0x50494446,
    MINOR_BITS = 20,
};

#define WAIT_INLINE static __always_inline
#define WAIT_FUNCTION __noinline
#define WAIT_LOOP _Pragma("nounroll")

/* It is always the current thread. Yet the verifier wants every argument of a function set. */
typedef int wait_host;
#define KEEP_ARGUMENT(name) __asm__ volatile("" : : "r"(name))

#define wait_read(host, to, size, address) (!bpf_probe_read_user(to, size, (void *)(address)))

static __always_inline struct file *find_file(int fd)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    struct file *file = 0;
    if ((unsigned)fd < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
    return file;
}

static __always_inline int wait_on_open_file(struct file *file)
{
    if (!file)
        return WAIT_OTHER;
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    /* Newer kernels take these for regular files, but do not tell user space so. */
    unsigned long magic = BPF_CORE_READ(inode, i_sb, s_magic);
    if (magic == ANONYMOUS_INODES || magic == PIDFD_INODES)
        return wait_on_inode(0, 0);
    return wait_on_inode(BPF_CORE_READ(inode, i_mode), BPF_CORE_READ(inode, i_rdev) >> MINOR_BITS);
}

WAIT_FUNCTION int wait_on_file(wait_host host, int fd)
{
    KEEP_ARGUMENT(host);
    return wait_on_open_file(find_file(fd));
}

/* The member at that place in the set's tree, counting by levels from 1; WAIT_SLEEP if none. */
WAIT_FUNCTION int wait_on_member(__u64 root, __u32 place)
{
    struct rb_node *node = (void *)root; /* NOLINT(performance-no-int-to-ptr) */
    for (int level = 0; level < 4 && node && place > 1; level++, place >>= 1)
        node = place & 1 ? BPF_CORE_READ(node, rb_right) : BPF_CORE_READ(node, rb_left);
    struct epitem *item = (void *)node;
    if (!bpf_core_field_exists(item->ffd.file))
        return WAIT_OTHER;
    return item ? wait_on_open_file(BPF_CORE_READ(item, ffd.file)) : WAIT_SLEEP;
}

WAIT_FUNCTION int wait_on_epoll(wait_host host, int fd)
{
    KEEP_ARGUMENT(host);
    struct file *file = find_file(fd);
    struct eventpoll *set = file ? BPF_CORE_READ(file, private_data) : 0;
    if (!set || !bpf_core_field_exists(set->rbr))
        return WAIT_OTHER;
    __u64 root = (__u64)BPF_CORE_READ(set, rbr.rb_root.rb_node);
    int reason = WAIT_SLEEP;
    WAIT_LOOP
    for (__u32 place = 1; place < 2 * WAIT_MAX_FILES && reason != WAIT_NETWORK; place++)
        reason = wait_on_either(reason, wait_on_member(root, place));
    return reason;
}

#include "capture/wait_choice.h"
