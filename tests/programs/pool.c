/*
 * pool THREADS ROUNDS MICROSECONDS: a pool that is mostly idle. Each round wakes all its threads
 * for two jobs, and a job waits that long in `query`.
 */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t posted = PTHREAD_COND_INITIALIZER;
static long jobs, done, delay;

__attribute__((noinline)) static void take(void)
{
    pthread_mutex_lock(&lock);
    while (!jobs)
        pthread_cond_wait(&posted, &lock);
    jobs--;
    pthread_mutex_unlock(&lock);
}

__attribute__((noinline)) static void query(void)
{
    usleep((useconds_t)delay);
    __atomic_add_fetch(&done, 1, __ATOMIC_RELAXED);
}

static void *work(void *unused)
{
    for (;;) {
        take();
        query();
    }
    return unused;
}

int main(int count, char **arguments)
{
    if (count != 4)
        return 2;
    delay = strtol(arguments[3], NULL, 10);
    for (long threads = strtol(arguments[1], NULL, 10); threads > 0; threads--)
        pthread_create(&(pthread_t){0}, NULL, work, NULL);
    for (long rounds = strtol(arguments[2], NULL, 10); rounds > 0; rounds--) {
        pthread_mutex_lock(&lock);
        jobs += 2;
        pthread_cond_broadcast(&posted);
        pthread_mutex_unlock(&lock);
        usleep(20000);
    }
    return 0;
}
