/* The load: each shopper places an order, waits for the receipt, and pauses. */
#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "checkout.h"

#define MEAN_PAUSE_MICROSECONDS 6000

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
    uint64_t seed = gettid();
    while (!stopping) {
        int connection = socket(AF_INET, SOCK_STREAM, 0);
        if (connection < 0 || connect(connection, address, sizeof(struct sockaddr_in)) != 0) {
            usleep(100000);
        } else {
            while (!stopping && place_order(connection, &seed))
                usleep(next_random(&seed) % (2 * MEAN_PAUSE_MICROSECONDS));
        }
        if (connection >= 0)
            close(connection);
    }
    return NULL;
}
