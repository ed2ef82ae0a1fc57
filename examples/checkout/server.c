#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "checkout.h"

static bool refuse(int connection, const char *status_line, const char *reason)
{
    return http_send(connection, status_line, reason, strlen(reason));
}

static bool handle_checkout(int connection, char *body)
{
    struct order order;
    const char *problem = parse_order(body, &order);
    if (problem)
        return refuse(connection, "HTTP/1.1 400 Bad Request", problem);
    price_order(&order);
    reserve_stock(&order);

    struct receipt receipt;
    if (!make_receipt(&order, &receipt))
        return refuse(connection, "HTTP/1.1 500 Internal Server Error", "out of memory\n");
    return http_send(connection, "HTTP/1.1 200 OK\r\nContent-Encoding: gzip", receipt.gzip,
                     receipt.length);
}

static bool handle_request(int connection, struct message *request)
{
    static const char route[] = "POST /checkout ";
    if (strncmp(request->bytes, route, strlen(route)) != 0)
        return refuse(connection, "HTTP/1.1 404 Not Found", "POST an order to /checkout\n");
    return handle_checkout(connection, request->body);
}

static void serve_connection(int connection)
{
    /* A silent client must not hold a worker, nor keep the service from stopping. */
    struct timeval patience = {.tv_sec = 5};
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));

    struct message request;
    while (!stopping && http_receive(connection, &request)) {
        if (!handle_request(connection, &request))
            break;
    }
}

void *run_worker(void *listener)
{
    while (!stopping) {
        int connection = accept(*(int *)listener, NULL, NULL);
        if (connection < 0)
            continue;
        serve_connection(connection);
        close(connection);
    }
    return NULL;
}
