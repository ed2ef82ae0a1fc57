#include <fcntl.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "../unit.h"
#include "base/file.h"
#include "capture/shim/channel.h"
#include "capture/shim/door.h"

static int knock(void)
{
    const char *name = getenv(SHIM_DOOR_VARIABLE);
    struct sockaddr_un address = {AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "%s", name);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, (void *)&address, sizeof(sa_family_t) + 1 + length), 0);
    return fd;
}

/* Closes both. */
static void send_file(int visitor, int fd)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(fd))];
    } control = {{CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
    struct msghdr message = {.msg_iov = &(struct iovec){"", 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};
    assert_int_equal(sendmsg(visitor, &message, 0), 1);
    close(fd);
    close(visitor);
}

static void assert_memfd_arrives(struct door *door)
{
    struct arrival arrival;
    assert_true(door_take(door, &arrival));
    assert_int_equal(arrival.pid, getpid());
    assert_int_equal(arrival.user, geteuid());
    assert_true(fd_is_memfd(arrival.fd));
    close(arrival.fd);
    assert_false(door_take(door, &arrival));
}

TEST(a_visitor_that_is_slow_or_sends_nonsense_holds_up_nobody)
{
    door_advertise();
    CLEANUP(door_destroyp) struct door *door = NULL;
    assert_ok(door_create(&door));
    assert_fails(door_create(&(struct door *){NULL}), ERROR_SYSTEM, "cannot listen");
    int slow = knock();
    close(knock());
    CLEANUP(closep) int talker = knock();
    assert_int_equal(write(talker, "hello", 5), 5);
    send_file(knock(), open("/dev/null", O_RDONLY));
    send_file(knock(), memfd_create("prompt", 0));
    assert_memfd_arrives(door);
    send_file(slow, memfd_create("late", 0));
    assert_memfd_arrives(door);
}

/* Closing it waits until `listener` is closed. */
static int make_lingering_socket(int listener)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    assert_int_equal(bind(listener, (void *)&address, sizeof(address)), 0);
    assert_int_equal(listen(listener, 1), 0);
    getsockname(listener, (void *)&address, &(socklen_t){sizeof(address)});
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, (void *)&address, sizeof(address)), 0);
    static const char bytes[65536];
    while (send(fd, bytes, sizeof(bytes), MSG_DONTWAIT) > 0)
        continue;
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){true, 3600}, sizeof(struct linger));
    return fd;
}

TEST(a_file_that_is_slow_to_close_holds_up_nobody)
{
    CLEANUP(closep) int first = socket(AF_INET, SOCK_STREAM, 0);
    CLEANUP(closep) int second = socket(AF_INET, SOCK_STREAM, 0);
    door_advertise();
    CLEANUP(door_destroyp) struct door *door = NULL;
    assert_ok(door_create(&door));
    send_file(knock(), make_lingering_socket(first));
    send_file(knock(), memfd_create("channel", 0));
    assert_memfd_arrives(door);
    /* This one is still in the queue when the door goes. */
    close(knock());
    send_file(knock(), make_lingering_socket(second));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_visitor_that_is_slow_or_sends_nonsense_holds_up_nobody),
        cmocka_unit_test(a_file_that_is_slow_to_close_holds_up_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
