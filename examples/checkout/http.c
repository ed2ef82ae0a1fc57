/* Just enough HTTP/1.1 for the server and the shoppers. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "checkout.h"

static size_t content_length(const char *head, const char *body)
{
    static const char name[] = "\r\nContent-Length:";
    const char *header = strcasestr(head, name);
    return header && header < body ? strtoul(header + strlen(name), NULL, 10) : 0;
}

bool http_receive(int connection, struct message *message)
{
    size_t used = 0;
    while (used < MAX_MESSAGE - 1) {
        ssize_t count = recv(connection, message->bytes + used, MAX_MESSAGE - 1 - used, 0);
        if (count <= 0)
            return false;
        used += count;
        message->bytes[used] = '\0';

        char *blank_line = strstr(message->bytes, "\r\n\r\n");
        if (!blank_line)
            continue;
        message->body = blank_line + 4;
        size_t received = message->bytes + used - message->body;
        if (received >= content_length(message->bytes, message->body))
            return true;
    }
    return false;
}

bool http_send(int connection, const char *head, const void *body, size_t length)
{
    char text[256];
    int size = snprintf(text, sizeof(text), "%s\r\nContent-Length: %zu\r\n\r\n", head, length);
    struct iovec parts[] = {{text, size}, {(void *)body, length}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    return sendmsg(connection, &message, MSG_NOSIGNAL) == (ssize_t)(size + length);
}
