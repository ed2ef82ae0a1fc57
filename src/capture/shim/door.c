#include "capture/shim/door.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/thread.h"
#include "capture/shim/channel.h"

#define PATIENCE (10 * SECOND)

enum {
    MAX_SENT = 253, /* the kernel's limit on descriptors in one message */
    MAX_SILENT = 64,
    MAX_UNCLOSED = 2048, /* beyond it nobody is let in, so that the pipe never fills */
};

struct visitor {
    int fd;
    int64_t came;
};

struct door {
    int socket;
    int to_close; /* a pipe of descriptors' numbers; -1 until its thread is needed */
    VECTOR(struct visitor) silent; /* have connected, and sent nothing yet */
};

void door_advertise(void)
{
    uint64_t random = (uint64_t)clock_wall();
    if (getrandom(&random, sizeof(random), GRND_NONBLOCK) < 0)
        random ^= (uint64_t)getpid() << 40;
    CLEANUP(freep) char *name = xasprintf(SHIM_FILE_PREFIX "%016" PRIx64, random);
    setenv(SHIM_DOOR_VARIABLE, name, true);
}

struct error *door_create(struct door **door)
{
    const char *name = getenv(SHIM_DOOR_VARIABLE);
    struct sockaddr_un address = {AF_UNIX};
    if (!name || strlen(name) >= sizeof(address.sun_path))
        return error_create(ERROR_NOT_FOUND, "%s names no socket", SHIM_DOOR_VARIABLE);
    memcpy(address.sun_path + 1, name, strlen(name));
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name));
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, DOOR_BACKLOG) != 0)
        return error_from_errno(errno, "cannot listen at @%s", name);
    *door = xmalloc(sizeof(**door));
    **door = (struct door){fd, -1};
    fd = -1;
    return NULL;
}

static void *run_closer(void *context)
{
    CLEANUP(closep) int pipe = (int)(intptr_t)context;
    for (int fd; read(pipe, &fd, sizeof(fd)) == sizeof(fd);)
        close(fd);
    return NULL;
}

static struct error *start_closer(struct door *door)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_from_errno(errno, "cannot make a pipe");
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    pthread_t thread;
    struct error *error = thread_start("closer", 0, run_closer, (void *)(intptr_t)ends[0], &thread);
    if (error) {
        close(ends[0]);
        close(ends[1]);
        return error;
    }
    pthread_detach(thread);
    door->to_close = ends[1];
    return NULL;
}

static void close_apart(struct door *door, int fd)
{
    if (door->to_close < 0)
        log_error(start_closer(door));
    if (write(door->to_close, &fd, sizeof(fd)) != sizeof(fd))
        close(fd);
}

static bool is_closer_stuck(const struct door *door)
{
    int bytes = 0;
    return door->to_close >= 0 && ioctl(door->to_close, FIONREAD, &bytes) == 0 &&
           (size_t)bytes > MAX_UNCLOSED * sizeof(int);
}

/* The socket may still hold what visitors have sent. */
void door_destroy(struct door *door)
{
    shutdown(door->socket, SHUT_RDWR);
    int waiting = accept4(door->socket, NULL, NULL, SOCK_CLOEXEC);
    if (waiting >= 0) {
        close_apart(door, waiting);
        close_apart(door, door->socket);
    } else {
        close(door->socket);
    }
    vector_for_each(visitor, &door->silent)
        close_apart(door, visitor->fd);
    vector_deinit(&door->silent);
    closep(&door->to_close);
    free(door);
}

/* False if it has yet to send. If it sent anything but a memfd, `fd` is -1. */
static bool receive(struct door *door, int visitor, struct arrival *arrival)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(MAX_SENT * sizeof(int))];
    } control;
    struct msghdr message = {.msg_iov = &(struct iovec){(char[1]){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};
    *arrival = (struct arrival){.fd = -1};
    if (recvmsg(visitor, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
        return errno != EAGAIN;
    const struct cmsghdr *sent = CMSG_FIRSTHDR(&message);
    if (!sent || sent->cmsg_level != SOL_SOCKET || sent->cmsg_type != SCM_RIGHTS)
        return true;
    struct ucred peer = {0};
    getsockopt(visitor, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
    for (size_t i = 0; i < (sent->cmsg_len - CMSG_LEN(0)) / sizeof(int); i++) {
        int fd;
        memcpy(&fd, CMSG_DATA(sent) + i * sizeof(fd), sizeof(fd));
        if (!i && peer.pid > 0 && fd_is_memfd(fd))
            *arrival = (struct arrival){(uint32_t)peer.pid, peer.uid, fd};
        else
            close_apart(door, fd);
    }
    return true;
}

static bool ask_silent(struct door *door, struct arrival *arrival)
{
    for (size_t i = door->silent.count; i-- && !is_closer_stuck(door);) {
        struct visitor visitor = door->silent.items[i];
        if (!receive(door, visitor.fd, arrival) && clock_monotonic() - visitor.came < PATIENCE)
            continue;
        close_apart(door, visitor.fd);
        door->silent.items[i] = door->silent.items[--door->silent.count];
        if (arrival->fd >= 0)
            return true;
    }
    return false;
}

bool door_take(struct door *door, struct arrival *arrival)
{
    for (int i = 0; i < DOOR_BACKLOG && !is_closer_stuck(door); i++) {
        int visitor = accept4(door->socket, NULL, NULL, SOCK_CLOEXEC);
        if (visitor < 0)
            break;
        if (!receive(door, visitor, arrival) && door->silent.count < MAX_SILENT) {
            vector_push(&door->silent, (struct visitor){visitor, clock_monotonic()});
            continue;
        }
        close_apart(door, visitor);
        if (arrival->fd >= 0)
            return true;
    }
    return ask_silent(door, arrival);
}
