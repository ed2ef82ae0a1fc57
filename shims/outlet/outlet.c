#include "outlet/outlet.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "outlet/memory.h"

/* Read below, or the linker might discard it. */
__attribute__((section(SHIM_SECTION))) static const volatile uint64_t magic = SHIM_MAGIC;

static struct shim_header unseen_header;
static struct channel no_channel = {&unseen_header, .fd = -1};

static size_t file_size(const struct shim_shape *shape)
{
    return shim_block_offset(shape, shape->block_count);
}

/* A listener that has died leaves its name free for anyone to take. */
static bool is_trusted(int door)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);
    return getsockopt(door, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == geteuid());
}

/* A socket, or -1. */
static int connect_to_door(void)
{
    const char *name = secure_getenv(SHIM_DOOR_VARIABLE);
    struct sockaddr_un address = {AF_UNIX};
    size_t length = name ? strlen(name) : 0;
    if (!length || length >= sizeof(address.sun_path))
        return -1;
    memcpy(address.sun_path + 1, name, length);
    int door = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    size_t size = offsetof(struct sockaddr_un, sun_path) + 1 + length;
    if (door < 0 || (syscall(SYS_connect, door, &address, size) == 0 && is_trusted(door)))
        return door;
    memory_close_file(door);
    return -1;
}

/* The socket keeps the memory for the listener, however soon we end. */
static void hand_over(int door, int fd)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(fd))];
    } control = {0};
    control.header.cmsg_len = CMSG_LEN(sizeof(fd));
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
    struct msghdr message = {.msg_iov = &(struct iovec){(char[]){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};
    syscall(SYS_sendmsg, door, &message, MSG_NOSIGNAL);
    memory_close_file(door);
}

static void announce(const struct outlet *outlet, struct channel *channel)
{
    struct shim_header *header = channel->header;
    header->layout_version = SHIM_LAYOUT_VERSION;
    header->shape = outlet->shape;
    header->pid = (uint32_t)getpid();
    prctl(PR_GET_NAME, header->program);
    header->created = outlet_clock();
    int door = connect_to_door();
    if (door >= 0 || outlet->was_heard) {
        header->was_expected = true;
        header->granted = header->created;
        header->lease = header->created + SHIM_LEASE_TIME;
    }
    __atomic_store_n(&header->magic, magic, __ATOMIC_RELEASE);
    if (door >= 0)
        hand_over(door, channel->fd);
}

static struct channel *map_channel(const struct shim_shape *shape, int fd)
{
    struct stat status;
    if (fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0 ||
        fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}) != 0 || fstat(fd, &status) != 0)
        return NULL;
    void *shared = mmap(NULL, file_size(shape), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        return NULL;
    struct channel *channel =
        memory_map(sizeof(*channel) + shape->block_count * sizeof(int64_t) + shape->lane_count);
    if (!channel) {
        munmap(shared, file_size(shape));
        return NULL;
    }
    madvise(shared, file_size(shape), MADV_DONTDUMP);
    *channel = (struct channel){shared, *shape, fd, status.st_ino};
    channel->freed_at = (int64_t *)(channel + 1);
    channel->is_lane_taken = (uint8_t *)(channel->freed_at + shape->block_count);
    return channel;
}

static struct channel *create_channel(struct outlet *outlet)
{
    int fd = memory_create_file(outlet->name, file_size(&outlet->shape));
    if (fd < 0)
        return &no_channel;
    struct channel *channel = map_channel(&outlet->shape, fd);
    if (!channel) {
        memory_close_file(fd);
        return &no_channel;
    }
    outlet->previous = channel;
    announce(outlet, channel);
    return channel;
}

static struct channel **find_own(struct outlet *outlet)
{
    static struct channel *for_want_of_memory = &no_channel;
    struct channel **own = __atomic_load_n(&outlet->own, __ATOMIC_ACQUIRE);
    if (own)
        return own;
    struct channel **page = memory_map(sizeof(*page));
    if (!page)
        return &for_want_of_memory;
    madvise(page, sizeof(*page), MADV_WIPEONFORK);
    if (__atomic_compare_exchange_n(&outlet->own, &own, page, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return page;
    munmap(page, sizeof(*page));
    return own;
}

/* The program may have closed it, and given its number to a file of its own. */
static void close_if_ours(const struct channel *channel)
{
    struct stat status;
    if (fcntl(channel->fd, F_GET_SEALS) > 0 && fstat(channel->fd, &status) == 0 &&
        status.st_ino == channel->inode)
        memory_close_file(channel->fd);
}

/* The header's page stays, since an interrupted call may be about to read the lease. */
static void let_go(struct outlet *outlet, bool is_in_use)
{
    struct channel *channel = outlet->previous;
    if (!channel)
        return;
    outlet->previous = NULL;
    outlet->was_heard = channel_lease(channel) > outlet_clock();
    size_t size = file_size(&channel->shape);
    size_t kept = is_in_use ? size : (size_t)getpagesize();
    if (mmap(channel->header, kept, PROT_READ | PROT_WRITE,
             MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED &&
        kept < size)
        munmap((char *)channel->header + kept, size - kept);
    close_if_ours(channel);
}

struct channel *outlet_open(struct outlet *outlet)
{
    int saved = errno;
    struct channel **own = find_own(outlet);
    struct channel *channel = NULL;
    /* Other threads go without until it is ready. */
    if (__atomic_compare_exchange_n(own, &channel, &no_channel, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE)) {
        /* There is one to let go of after a fork that ran no handlers. */
        let_go(outlet, true);
        channel = create_channel(outlet);
        __atomic_store_n(own, channel, __ATOMIC_RELEASE);
    }
    errno = saved;
    return channel;
}

void outlet_leave_parent(struct outlet *outlet, bool is_in_use)
{
    int saved = errno;
    let_go(outlet, is_in_use);
    if (outlet->own)
        *outlet->own = NULL;
    errno = saved;
}

void outlet_note_exit(struct outlet *outlet)
{
    struct channel *channel = outlet->own ? __atomic_load_n(outlet->own, __ATOMIC_ACQUIRE) : NULL;
    if (!channel)
        return;
    int saved = errno;
    __atomic_store_n(&channel->header->ended, outlet_clock(), __ATOMIC_RELEASE);
    close_if_ours(channel);
    errno = saved;
}

static void raise_to(uint32_t *shared, uint32_t value)
{
    uint32_t now = __atomic_load_n(shared, __ATOMIC_RELAXED);
    while (now < value && !__atomic_compare_exchange_n(shared, &now, value, false, __ATOMIC_RELEASE,
                                                       __ATOMIC_RELAXED))
        continue;
}

struct lane lane_take(struct channel *channel)
{
    for (uint32_t i = 0; i < channel->shape.lane_count; i++) {
        if (__atomic_load_n(&channel->is_lane_taken[i], __ATOMIC_RELAXED) ||
            __atomic_exchange_n(&channel->is_lane_taken[i], 1, __ATOMIC_ACQUIRE))
            continue;
        raise_to(&channel->header->lanes_used, i + 1);
        void *shared = (char *)channel->header + shim_lane_offset(&channel->shape, i);
        return (struct lane){channel, shared, i};
    }
    return (struct lane){channel};
}

static struct shim_block *block_table(const struct channel *channel)
{
    return (void *)((char *)channel->header + SHIM_HEADER_SIZE);
}

static void free_block(struct lane *lane, int64_t now)
{
    struct channel *channel = lane->channel;
    __atomic_store_n(&channel->freed_at[lane->block - block_table(channel)], now, __ATOMIC_RELEASE);
    lane->block = NULL;
}

void lane_release(struct lane *lane)
{
    if (lane->block)
        free_block(lane, outlet_clock());
    if (lane->shared)
        __atomic_store_n(&lane->channel->is_lane_taken[lane->index], 0, __ATOMIC_RELEASE);
    *lane = (struct lane){0};
}

/*
 * The next block in turn, unless a listener may yet want that and there is one that was never used.
 * So a program takes only the memory that it fills in the time of one lease.
 */
static bool take_block(struct channel *channel, int64_t now, uint32_t *index)
{
    for (uint32_t tries = 0; tries < channel->shape.block_count; tries++) {
        uint32_t used = __atomic_load_n(&channel->blocks_used, __ATOMIC_RELAXED);
        uint32_t hand = __atomic_load_n(&channel->hand, __ATOMIC_RELAXED);
        *index = hand < used ? hand : 0;
        int64_t freed = __atomic_load_n(&channel->freed_at[*index], __ATOMIC_RELAXED);
        bool is_wanted = freed ? now - freed < SHIM_LEASE_TIME : tries >= used;
        if (is_wanted && used < channel->shape.block_count) {
            if (!__atomic_compare_exchange_n(&channel->blocks_used, &used, used + 1, false,
                                             __ATOMIC_RELAXED, __ATOMIC_RELAXED))
                continue;
            raise_to(&channel->header->blocks_used, used + 1);
            *index = used;
            return true;
        }
        __atomic_compare_exchange_n(&channel->hand, &hand, *index + 1, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED);
        if (freed && __atomic_compare_exchange_n(&channel->freed_at[*index], &freed, 0, false,
                                                 __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            return true;
    }
    return false;
}

bool lane_next_block(struct lane *lane, int64_t now)
{
    struct channel *channel = lane->channel;
    if (lane->block)
        free_block(lane, now);
    uint32_t index;
    if (!take_block(channel, now, &index))
        return false;
    struct shim_block *block = lane->block = &block_table(channel)[index];
    __atomic_store_n(&block->ticket, 0, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    __atomic_store_n(&block->used, 0, __ATOMIC_RELAXED);
    __atomic_store_n(&block->lane, lane->index, __ATOMIC_RELAXED);
    uint64_t ticket = __atomic_add_fetch(&channel->header->last_ticket, 1, __ATOMIC_ACQ_REL);
    __atomic_store_n(&block->ticket, ticket, __ATOMIC_RELEASE);
    lane->bytes = (char *)channel->header + shim_block_offset(&channel->shape, index);
    lane->used = 0;
    return true;
}
