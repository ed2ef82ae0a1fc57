/* The load: shoppers keep to a timetable, so a slower service gets as many orders. */
#include <math.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "checkout.h"

#define ORDERS_PER_SECOND 150
#define TIDE_SECONDS 120
/* A shopper who is further behind than this gives up on catching up. */
#define MAX_BACKLOG_SECONDS 2

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Sleeps until the order after the one that was due then, and returns when that is. */
static double await_turn(double due, uint64_t *seed)
{
    double rate = ORDERS_PER_SECOND * (1 + 0.25 * sin(2 * M_PI * due / TIDE_SECONDS));
    double jitter = 0.5 + next_random(seed) % 1000 / 1000.0;
    due = fmax(due + jitter * SHOPPER_COUNT / rate, now() - MAX_BACKLOG_SECONDS);
    usleep((useconds_t)(fmax(due - now(), 0) * 1e6));
    return due;
}

static size_t fill_basket(uint64_t *seed, char basket[static MAX_MESSAGE])
{
    size_t length = 0;
    for (uint32_t lines = 1 + next_random(seed) % MAX_LINES; lines > 0; lines--) {
        const struct product *product = catalog_at(next_random(seed));
        length += snprintf(basket + length, MAX_MESSAGE - length, "%s %u\n", product->sku,
                           1 + next_random(seed) % 5);
    }
    return length;
}

static bool place_order(int connection, uint64_t *seed)
{
    char basket[MAX_MESSAGE];
    size_t length = fill_basket(seed, basket);
    struct message answer;
    return http_send(connection, "POST /checkout HTTP/1.1\r\nHost: localhost", basket, length) &&
           http_receive(connection, &answer);
}

void *run_shopper(void *address)
{
    /* Every version meets the same shoppers, with the same baskets. */
    static atomic_uint shoppers;
    uint64_t seed = ++shoppers;
    double due = now();
    while (!stopping) {
        int connection = socket(AF_INET, SOCK_STREAM, 0);
        if (connection < 0 || connect(connection, address, sizeof(struct sockaddr_in)) != 0) {
            usleep(100000);
        } else {
            while (!stopping && place_order(connection, &seed))
                due = await_turn(due, &seed);
        }
        if (connection >= 0)
            close(connection);
    }
    return NULL;
}
