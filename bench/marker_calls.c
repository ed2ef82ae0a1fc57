/* Prints the nanoseconds of CPU that each call of the marker library takes, and a clock's reading.
 */
#include <smolder.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

/* Few enough that a listener, which gets a pause after each batch, reads them all. */
enum {
    BATCH = 50000,
    BATCHES = 9,
};

static double cpu_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void read_clock(void)
{
    clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0});
}

static void set_marker(void)
{
    smolder_marker("cache miss");
}

static void pass_region(void)
{
    smolder_region_begin("render page");
    smolder_region_end();
}

static void pass_span(void)
{
    smolder_span_set("00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", "GET /cart");
    smolder_span_clear();
}

static void measure(const char *name, void (*call)(void))
{
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = cpu_time();
        for (int i = 0; i < BATCH; i++)
            call();
        printf("%s %d %.2f\n", name, BATCH, (cpu_time() - start) / BATCH);
        usleep(smolder_listening() ? 120000 : 0);
    }
}

int main(void)
{
    measure("clock", read_clock);
    measure("marker", set_marker);
    measure("region", pass_region);
    measure("span", pass_span);
    return 0;
}
