#include "capture/shim/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/procfs.h"

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define MAX_TIME (INT64_C(1) << 61)

enum {
    STATE_TRIES = 4,
    LEAST_CHARGE = 256, /* a system call costs as much as some records do */
};

static uint64_t device_of(int fd)
{
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) != 0)
        return 0;
    return (uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor;
}

bool fd_is_memfd(int fd)
{
    CLEANUP(closep) int ours = memfd_create("probe", MFD_CLOEXEC);
    uint64_t device = device_of(ours);
    return device && device == device_of(fd);
}

int64_t shim_time(int64_t time, int64_t clock_offset)
{
    return time > 0 && time < MAX_TIME ? MAX(time - clock_offset, 0) : 0;
}

static bool read_clock_offset(int proc, uint32_t pid, int64_t *offset)
{
    static const char key[] = "monotonic ";
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    error_destroy(procfs_read(proc, pid, "timens_offsets", &text));
    char *at = strstr(strbuf_text(&text), key);
    if (!at)
        return false;
    int64_t seconds = strtoll(at + strlen(key), &at, 10);
    *offset = llabs(seconds) < MAX_TIME / SECOND ? seconds * SECOND + strtoll(at, NULL, 10) : 0;
    return true;
}

static int64_t find_clock_offset(int proc, uint32_t pid, const struct shim_header *header)
{
    int64_t theirs = 0;
    int64_t ours = 0;
    if (read_clock_offset(proc, pid, &theirs) && read_clock_offset(proc, (uint32_t)getpid(), &ours))
        return theirs - ours;
    /* It has gone, and not long ago. */
    int64_t now = clock_monotonic();
    int64_t ended = shim_time(header->ended, 0);
    return ended && (ended > now || ended < now - 60 * SECOND) ? ended - now : 0;
}

static bool is_piece(uint32_t size)
{
    return size >= sizeof(struct shim_lane) && size <= SHIM_MAX_PIECE && size % 8 == 0;
}

static struct error *check_header(const struct shim_header *header, uint64_t size)
{
    const struct shim_shape *shape = &header->shape;
    if (!header->magic)
        return error_create(ERROR_NOT_FOUND, "its channel is not ready");
    if (header->magic == SHIM_MAGIC && header->layout_version != SHIM_LAYOUT_VERSION)
        return error_create(ERROR_UNSUPPORTED,
                            "its library writes layout %u, and this Smolder reads layout %d",
                            header->layout_version, SHIM_LAYOUT_VERSION);
    if (header->magic != SHIM_MAGIC || shape->lane_count > SHIM_MAX_LANES ||
        shape->block_count > SHIM_MAX_BLOCKS || !is_piece(shape->lane_size) ||
        !is_piece(shape->block_size) || size != shim_block_offset(shape, shape->block_count))
        return error_create(ERROR_INPUT, "its channel's header is damaged");
    return NULL;
}

static size_t mapped_size(const struct shim_channel *channel)
{
    return shim_lane_offset(&channel->shape, 0);
}

static struct error *set_up(struct shim_channel *channel, int proc, uint32_t pid, int fd)
{
    if (!fd_is_memfd(fd))
        return error_create(ERROR_INPUT, "its channel is not a memfd");
    char path[40];
    snprintf(path, sizeof(path), "self/fd/%d", fd);
    channel->fd = openat(proc, path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (channel->fd < 0)
        return error_from_errno(errno, "cannot open its channel");
    /* Were it to shrink, touching it would kill us. */
    int seals = fcntl(channel->fd, F_GET_SEALS);
    struct stat status;
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(channel->fd, &status) != 0)
        return error_create(ERROR_INPUT, "its channel is not sealed");
    /* The first read finds the magic, and the second all that was written before that. */
    struct shim_header header = {0};
    if (pread(channel->fd, &header.magic, sizeof(header.magic), 0) < 0 ||
        (header.magic && pread(channel->fd, &header, sizeof(header), 0) < 0))
        return error_from_errno(errno, "cannot read its channel");
    TRY(check_header(&header, (uint64_t)status.st_size));

    channel->inode = status.st_ino;
    channel->shape = header.shape;
    channel->inner_pid = header.pid;
    memcpy(channel->program, header.program, SHIM_NAME_SIZE - 1);
    channel->clock_offset = find_clock_offset(proc, pid, &header);
    channel->created = shim_time(header.created, channel->clock_offset);
    channel->was_expected = header.was_expected;
    void *mapped =
        mmap(NULL, mapped_size(channel), PROT_READ | PROT_WRITE, MAP_SHARED, channel->fd, 0);
    if (mapped == MAP_FAILED)
        return error_from_errno(errno, "cannot map its channel");
    channel->header = mapped;
    return NULL;
}

struct error *shim_channel_open(int proc, uint32_t pid, int fd, struct shim_channel **channel)
{
    CLEANUP(shim_channel_destroyp) struct shim_channel *opened = xmalloc(sizeof(*opened));
    *opened = (struct shim_channel){.fd = -1};
    TRY(set_up(opened, proc, pid, fd));
    *channel = MOVE(opened);
    return NULL;
}

void shim_channel_destroy(struct shim_channel *channel)
{
    if (channel->header)
        munmap(channel->header, mapped_size(channel));
    closep(&channel->fd);
    vector_deinit(&channel->marks);
    free(channel);
}

void shim_channel_renew(struct shim_channel *channel)
{
    struct shim_header *header = channel->header;
    int64_t now = clock_monotonic() + channel->clock_offset;
    if (LOAD(header->lease) < now)
        __atomic_store_n(&header->granted, now, __ATOMIC_RELAXED);
    __atomic_store_n(&header->lease, now + SHIM_LEASE_TIME, __ATOMIC_SEQ_CST);
}

int64_t shim_channel_granted(const struct shim_channel *channel)
{
    return shim_time(LOAD(channel->header->granted), channel->clock_offset);
}

bool shim_channel_has_writer(const struct shim_channel *channel)
{
    struct flock lock = {.l_type = F_WRLCK};
    return fcntl(channel->fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

int64_t shim_channel_ended(const struct shim_channel *channel)
{
    return shim_time(LOAD(channel->header->ended), channel->clock_offset);
}

uint64_t shim_channel_counter(const struct shim_channel *channel, unsigned counter)
{
    return LOAD(channel->header->counters[counter]);
}

uint32_t shim_channel_lanes(const struct shim_channel *channel)
{
    uint32_t used = LOAD(channel->header->lanes_used);
    return MIN(used, channel->shape.lane_count);
}

/* Copies are taken with pread, so that the target's pages never count as our memory. */
static bool copy_out(const struct shim_channel *channel, uint64_t offset, size_t size, void *out)
{
    bool is_whole = pread(channel->fd, out, size, (off_t)offset) == (ssize_t)size;
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return is_whole;
}

bool shim_channel_read_state(const struct shim_channel *channel, uint32_t lane,
                             struct strbuf *state)
{
    uint64_t offset = shim_lane_offset(&channel->shape, lane);
    size_t size = channel->shape.lane_size - sizeof(struct shim_lane);
    strbuf_set_length(state, 0);
    char *room = strbuf_reserve(state, size);
    for (int i = 0; i < STATE_TRIES; i++) {
        uint64_t before;
        uint64_t after;
        if (copy_out(channel, offset, sizeof(before), &before) && before % 2 == 0 &&
            copy_out(channel, offset + sizeof(struct shim_lane), size, room) &&
            copy_out(channel, offset, sizeof(after), &after) && before == after) {
            strbuf_set_length(state, size);
            return true;
        }
    }
    return false;
}

static const struct shim_block *block_at(const struct shim_channel *channel, size_t index)
{
    return (const struct shim_block *)((const char *)channel->header + SHIM_HEADER_SIZE) + index;
}

static void add_marks(struct shim_channel *channel)
{
    size_t used = LOAD(channel->header->blocks_used);
    vector_resize(&channel->marks,
                  MAX(channel->marks.count, MIN(used, channel->shape.block_count)));
}

void shim_channel_skip(struct shim_channel *channel)
{
    add_marks(channel);
    for (size_t i = 0; i < channel->marks.count; i++) {
        channel->marks.items[i].ticket = LOAD(block_at(channel, i)->ticket);
        channel->marks.items[i].read = LOAD(block_at(channel, i)->used);
    }
}

struct turn {
    uint64_t ticket;
    uint32_t block;
};

static int compare_turns(const void *a, const void *b)
{
    return COMPARE(((const struct turn *)a)->ticket, ((const struct turn *)b)->ticket);
}

/* What is new in the block; or nothing, if it has been reused. */
static struct span copy_block(struct shim_channel *channel, struct turn turn, uint32_t *lane,
                              struct strbuf *scratch)
{
    const struct shim_block *block = block_at(channel, turn.block);
    struct block_mark *mark = &channel->marks.items[turn.block];
    uint32_t from = mark->ticket == turn.ticket ? mark->read : 0;
    uint32_t used = LOAD(block->used);
    *lane = LOAD(block->lane);
    *mark = (struct block_mark){turn.ticket, MAX(used, from)};
    if (used <= from || used > channel->shape.block_size || *lane >= channel->shape.lane_count)
        return (struct span){0};
    char *room = strbuf_reserve(scratch, used - from);
    uint64_t offset = shim_block_offset(&channel->shape, turn.block) + from;
    bool is_sound =
        copy_out(channel, offset, used - from, room) && LOAD(block->ticket) == turn.ticket;
    return (struct span){room, is_sound ? used - from : 0};
}

bool shim_channel_read(struct shim_channel *channel, int64_t *allowance,
                       shim_records_function *take, void *context)
{
    /* Of a later block, the one before it in its lane might be missed in this scan. */
    uint64_t last = LOAD(channel->header->last_ticket);
    add_marks(channel);
    CLEANUP(vector_deinit) VECTOR(struct turn) turns = {0};
    for (uint32_t i = 0; i < channel->marks.count; i++) {
        const struct block_mark *mark = &channel->marks.items[i];
        uint64_t ticket = LOAD(block_at(channel, i)->ticket);
        if (ticket && ticket <= last &&
            (ticket != mark->ticket || LOAD(block_at(channel, i)->used) > mark->read))
            vector_push(&turns, (struct turn){ticket, i});
    }
    vector_sort(&turns, compare_turns);
    CLEANUP(strbuf_deinit) struct strbuf scratch = {0};
    vector_for_each(turn, &turns) {
        if (*allowance <= 0)
            return false;
        uint32_t lane;
        struct span records = copy_block(channel, *turn, &lane, &scratch);
        *allowance -= (int64_t)MAX(records.length, LEAST_CHARGE);
        if (records.length)
            take(context, lane, records);
    }
    return true;
}
