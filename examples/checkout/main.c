#include <err.h>
#include <errno.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "checkout.h"

#define WORKER_COUNT 4

atomic_bool stopping;

static int listen_on_loopback(struct sockaddr_in *address)
{
    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(*address);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)address, size) != 0 ||
        listen(listener, 16) != 0 || getsockname(listener, (struct sockaddr *)address, &size) != 0)
        err(1, "cannot listen on the loopback address");
    return listener;
}

static pthread_t start_thread(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;
    errno = pthread_create(&thread, NULL, run, argument);
    if (errno)
        err(1, "cannot start a %s", name);
    pthread_setname_np(thread, name);
    return thread;
}

int main(void)
{
    /* Threads inherit the mask, which leaves these signals to sigwait below. */
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);

    catalog_fill();
    warehouse_fill();
    struct sockaddr_in address;
    int listener = listen_on_loopback(&address);

    pthread_t threads[WORKER_COUNT + SHOPPER_COUNT];
    for (int i = 0; i < WORKER_COUNT; i++)
        threads[i] = start_thread("worker", run_worker, &listener);
    for (int i = 0; i < SHOPPER_COUNT; i++)
        threads[WORKER_COUNT + i] = start_thread("shopper", run_shopper, &address);
    fprintf(stderr, "checkout: taking orders on port %d\n", ntohs(address.sin_port));

    int ending;
    sigwait(&endings, &ending);
    stopping = true;
    shutdown(listener, SHUT_RDWR); /* wakes the workers that wait in accept */
    for (int i = 0; i < WORKER_COUNT + SHOPPER_COUNT; i++)
        pthread_join(threads[i], NULL);
    close(listener);
    return 0;
}
