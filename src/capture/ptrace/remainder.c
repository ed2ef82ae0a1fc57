#include "capture/ptrace/remainder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/aio_abi.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "capture/ptrace/system_calls.h"
#include "capture/stack_request.h"
#include "capture/target_memory.h"

enum {
    MOST_BYTES = 0x7ffff000, /* that the kernel moves in one call */
    NONE = -1,
};

enum shape {
    SHAPE_ARRAY,   /* `data` points at `size` items */
    SHAPE_COUNT,   /* the kernel keeps the place itself */
    SHAPE_VECTOR,  /* `data` points at `size` iovecs */
    SHAPE_MESSAGE, /* `data` points at a msghdr */
    /* It undoes its work at a stop. Were it only restarted, each sample would do that again. */
    SHAPE_WHOLE,
};

/* When the call goes on until it has moved everything. */
enum condition {
    ALWAYS,
    IF_ENDLESS,    /* it reads /dev/zero or the like */
    IF_BLOCKING,   /* it writes to a pipe, socket or terminal that blocks */
    IF_COPYING,    /* it copies to a file, or to a socket that blocks */
    IF_WAITALL,    /* it receives from a stream with MSG_WAITALL */
    IF_NO_TIMEOUT, /* it has none */
    IF_TIME_LEFT,  /* its file blocks; the kernel counts down its time-out, if it has one */
};

struct transfer {
    int64_t number;
    enum shape shape;
    enum condition condition;
    int8_t file, data, size, flags; /* which arguments these are */
    uint16_t item_size;
};

static const struct transfer transfers[] = {
    {SYS_getrandom, SHAPE_ARRAY, ALWAYS, NONE, 0, 1, NONE, 1},
    {SYS_read, SHAPE_ARRAY, IF_ENDLESS, 0, 1, 2, NONE, 1},
    {SYS_pread64, SHAPE_ARRAY, IF_ENDLESS, 0, 1, 2, NONE, 1},
    {SYS_readv, SHAPE_VECTOR, IF_ENDLESS, 0, 1, 2, NONE},
    {SYS_preadv, SHAPE_VECTOR, IF_ENDLESS, 0, 1, 2, NONE},
    {SYS_write, SHAPE_ARRAY, IF_BLOCKING, 0, 1, 2, NONE, 1},
    {SYS_writev, SHAPE_VECTOR, IF_BLOCKING, 0, 1, 2, NONE},
    {SYS_sendto, SHAPE_ARRAY, IF_BLOCKING, 0, 1, 2, 3, 1},
    {SYS_sendmsg, SHAPE_MESSAGE, IF_BLOCKING, 0, 1, NONE, 2},
    {SYS_sendfile, SHAPE_COUNT, IF_COPYING, 0, NONE, 3, NONE},
    {SYS_copy_file_range, SHAPE_COUNT, IF_COPYING, 2, NONE, 4, NONE},
    {SYS_recvfrom, SHAPE_ARRAY, IF_WAITALL, 0, 1, 2, 3, 1},
    {SYS_recvmsg, SHAPE_MESSAGE, IF_WAITALL, 0, 1, NONE, 2},
    {SYS_recvmmsg, SHAPE_ARRAY, IF_TIME_LEFT, 0, 1, 2, 3, sizeof(struct mmsghdr)},
    {SYS_io_getevents, SHAPE_ARRAY, IF_NO_TIMEOUT, NONE, 3, 1, NONE, sizeof(struct io_event)},
    {SYS_fallocate, SHAPE_WHOLE, ALWAYS, NONE, NONE, NONE, NONE},
};

/* What the thread is given in place of the program's own. */
struct made_up {
    struct msghdr message;
    struct iovec piece;
};

/* A program's list of buffers. */
struct pieces {
    uint64_t address;
    size_t count;
    struct iovec items[IOV_MAX];
    bool has_control;
};

static uint64_t argument(const struct remainder *remainder, int index)
{
    return index == NONE ? 0 : remainder->whole.arguments[index];
}

static bool read_pieces(const struct remainder *remainder, uint32_t tid, struct pieces *pieces)
{
    pieces->address = argument(remainder, remainder->transfer->data);
    pieces->count = argument(remainder, remainder->transfer->size);
    struct msghdr message = {0};
    if (remainder->transfer->shape == SHAPE_MESSAGE) {
        if (!target_read(tid, pieces->address, &message, sizeof(message)))
            return false;
        pieces->address = (uintptr_t)message.msg_iov;
        pieces->count = message.msg_iovlen;
    }
    pieces->has_control = message.msg_control;
    return pieces->count <= IOV_MAX &&
           target_read(tid, pieces->address, pieces->items, pieces->count * sizeof(struct iovec));
}

static uint64_t count_wanted(const struct remainder *remainder, uint32_t tid)
{
    const struct transfer *transfer = remainder->transfer;
    if (transfer->shape == SHAPE_WHOLE)
        return 1;
    if (transfer->shape == SHAPE_ARRAY || transfer->shape == SHAPE_COUNT)
        return argument(remainder, transfer->size);
    struct pieces pieces;
    /* Control data ends a receive early by itself, and we could not add to it. */
    if (!read_pieces(remainder, tid, &pieces) ||
        (pieces.has_control && transfer->condition == IF_WAITALL))
        return 0;
    uint64_t sum = 0;
    for (size_t i = 0; i < pieces.count; i++)
        sum += MIN(pieces.items[i].iov_len, MOST_BYTES);
    return sum;
}

static bool file_blocks(const struct task_files *thread, int fd)
{
    char name[32];
    char text[256];
    snprintf(name, sizeof(name), "fdinfo/%d", fd);
    const char *flags =
        task_read_file(thread, name, text, sizeof(text)) ? strstr(text, "flags:") : NULL;
    return flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

struct protocol {
    bool is_tcp, is_stream;
};

static struct protocol find_protocol(const struct task_files *thread, const char *path)
{
    char name[32] = {0};
    /* There is no getxattrat to rely on. */
    char whole[96];
    snprintf(whole, sizeof(whole), "/proc/self/fd/%d/%s", thread->proc, path);
    getxattr(whole, "system.sockprotoname", name, sizeof(name) - 1);
    bool is_tcp = strstr(name, "TCP");
    return (struct protocol){is_tcp, is_tcp || strcmp(name, "UNIX-STREAM") == 0};
}

static bool is_terminal(const struct stat *file)
{
    unsigned driver = major(file->st_rdev);
    return S_ISCHR(file->st_mode) &&
           (driver == TTY_MAJOR || driver == TTYAUX_MAJOR || driver == UNIX98_PTY_SLAVE_MAJOR);
}

static bool would_have_gone_on(struct remainder *remainder, const struct task_files *thread)
{
    const struct transfer *transfer = remainder->transfer;
    uint64_t flags = argument(remainder, transfer->flags);
    if (flags & (MSG_DONTWAIT | MSG_PEEK | MSG_OOB | MSG_ERRQUEUE | MSG_WAITFORONE | MSG_FASTOPEN |
                 MSG_ZEROCOPY) ||
        (transfer->condition == IF_NO_TIMEOUT && remainder->whole.arguments[4]))
        return false;
    if (transfer->file == NONE)
        return true;
    int fd = (int)argument(remainder, transfer->file);
    char path[48];
    snprintf(path, sizeof(path), "%u/fd/%d", thread->tid, fd);
    struct stat file;
    if (fstatat(thread->proc, path, &file, 0) != 0)
        return false;
    if (S_ISSOCK(file.st_mode) &&
        (transfer->condition == IF_BLOCKING || transfer->condition == IF_COPYING))
        remainder->destination = find_protocol(thread, path).is_tcp ? TO_TCP : TO_SOCKET;
    switch (transfer->condition) {
    case IF_ENDLESS:
        /* The rest of that driver's devices are memory, and the kernel's log. */
        return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEM_MAJOR &&
               minor(file.st_rdev) >= 5 && minor(file.st_rdev) <= 9;
    case IF_BLOCKING:
        return (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) || is_terminal(&file)) &&
               file_blocks(thread, fd);
    case IF_COPYING:
        return S_ISREG(file.st_mode) || (S_ISSOCK(file.st_mode) && file_blocks(thread, fd));
    case IF_WAITALL:
        return flags & MSG_WAITALL && find_protocol(thread, path).is_stream &&
               file_blocks(thread, fd);
    default:
        return file_blocks(thread, fd);
    }
}

bool remainder_init(struct remainder *remainder, const struct task_files *thread,
                    struct registers *registers)
{
    if (!registers->in_call)
        return false;
    const struct transfer *transfer = transfers;
    while (transfer->number != registers->call.number) {
        if (++transfer == transfers + ARRAY_SIZE(transfers))
            return false;
    }
    int64_t result = registers->result;
    if (transfer->shape == SHAPE_WHOLE ? result != -EINTR : result <= 0)
        return false;
    *remainder = (struct remainder){registers->call, transfer, (uint64_t)MAX(result, 0),
                                    .failure = MIN(result, 0)};
    uint64_t wanted = count_wanted(remainder, thread->tid);
    remainder->wanted = MIN(wanted, MOST_BYTES);
    if (remainder->done >= remainder->wanted || !registers_confirm_call(thread, registers))
        return false;
    remainder->whole = registers->call;
    /* Where the kernel would put a signal's frame. */
    struct snapshot place = {0};
    registers_describe(registers, &place);
    remainder->scratch =
        (place.registers[ARCH_SP] - ARCH_RED_ZONE - sizeof(struct made_up)) & ~UINT64_C(15);
    return would_have_gone_on(remainder, thread);
}

/* NOLINTBEGIN(*-no-int-to-ptr): these addresses are the target's. */

/* The rest of a buffer that was begun; or else all the buffers that were not. */
static bool continue_pieces(struct remainder *remainder, uint32_t tid, struct system_call *call)
{
    struct pieces pieces;
    if (!read_pieces(remainder, tid, &pieces))
        return false;
    size_t first = 0;
    uint64_t offset = remainder->done;
    while (first < pieces.count && offset >= pieces.items[first].iov_len)
        offset -= pieces.items[first++].iov_len;
    if (first == pieces.count)
        return false;
    struct made_up made = {.piece = {(char *)pieces.items[first].iov_base + offset,
                                     MIN(pieces.items[first].iov_len - offset, remainder->asked)}};
    uint64_t list = pieces.address + first * sizeof(struct iovec);
    size_t count = pieces.count - first;
    if (offset || remainder->wanted == MOST_BYTES) {
        list = remainder->scratch + offsetof(struct made_up, piece);
        count = 1;
        remainder->asked = made.piece.iov_len;
    }
    const struct transfer *transfer = remainder->transfer;
    made.message = (struct msghdr){.msg_iov = (void *)(uintptr_t)list, .msg_iovlen = count};
    call->arguments[transfer->data] = transfer->shape == SHAPE_MESSAGE ? remainder->scratch : list;
    if (transfer->shape == SHAPE_VECTOR)
        call->arguments[transfer->size] = count;
    struct iovec ours = {&made, sizeof(made)};
    struct iovec theirs = {(void *)(uintptr_t)remainder->scratch, sizeof(made)};
    return process_vm_writev((pid_t)tid, &ours, 1, &theirs, 1, 0) == sizeof(made);
}

/* NOLINTEND(*-no-int-to-ptr) */

static bool has_time_left(const struct remainder *remainder, uint32_t tid)
{
    uint64_t timeout = remainder->whole.arguments[4];
    struct timespec left;
    return remainder->transfer->condition != IF_TIME_LEFT || !timeout ||
           (target_read(tid, timeout, &left, sizeof(left)) && (left.tv_sec || left.tv_nsec));
}

bool remainder_next(struct remainder *remainder, uint32_t tid, struct system_call *call)
{
    const struct transfer *transfer = remainder->transfer;
    if (remainder->done >= remainder->wanted || !has_time_left(remainder, tid))
        return false;
    *call = remainder->whole;
    remainder->asked = remainder->wanted - remainder->done;
    if (transfer->shape == SHAPE_WHOLE)
        return true;
    if (transfer->shape == SHAPE_VECTOR || transfer->shape == SHAPE_MESSAGE)
        return continue_pieces(remainder, tid, call);
    call->arguments[transfer->size] = remainder->asked;
    if (transfer->shape == SHAPE_ARRAY)
        call->arguments[transfer->data] += remainder->done * transfer->item_size;
    /* It has a least number and a most. */
    if (call->number == SYS_io_getevents)
        call->arguments[2] -= remainder->done;
    return true;
}

/* A send that has moved some bytes returns their number, and leaves the bad news for the next. */
static bool add_failure(struct remainder *remainder, int64_t result)
{
    /* TCP says these once. Untold, the next send would raise SIGPIPE instead. */
    if (remainder->destination == TO_TCP && (result == -ECONNRESET || result == -ETIMEDOUT ||
                                             result == -EHOSTUNREACH || result == -ENETUNREACH))
        remainder->failure = result;
    if (remainder->destination == TO_OTHER || result != -EPIPE || remainder->has_sigpipe)
        return false;
    /* The signal shows itself on the way to one more call. */
    remainder->has_sigpipe = true;
    return true;
}

bool remainder_add(struct remainder *remainder, struct task_files *thread, int64_t result)
{
    if (system_call_was_interrupted(result))
        return true;
    if (remainder->transfer->shape == SHAPE_WHOLE) {
        remainder->failure = result;
        return false;
    }
    if (result <= 0)
        return add_failure(remainder, result);
    remainder->done += (uint64_t)result;
    /* If it fell short without a signal, the whole would have too. */
    struct task_status status;
    return (uint64_t)result >= remainder->asked ||
           (task_read_status(thread, &status) && status.pending & ~status.blocked);
}
