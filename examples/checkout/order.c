#include <stdlib.h>
#include <string.h>

#include "checkout.h"

static const char *parse_line(char *text, struct line *line)
{
    char *space = strchr(text, ' ');
    if (!space)
        return "a line is not \"SKU QUANTITY\"\n";
    *space = '\0';
    line->product = catalog_find(text);
    if (!line->product)
        return "no such product\n";

    char *end;
    line->quantity = strtol(space + 1, &end, 10);
    if (*end || line->quantity < 1 || line->quantity > 99)
        return "a quantity is not between 1 and 99\n";
    return NULL;
}

const char *parse_order(char *text, struct order *order)
{
    order->line_count = 0;
    for (char *line; (line = strsep(&text, "\n"));) {
        if (!*line)
            continue;
        if (order->line_count == MAX_LINES)
            return "the order has too many lines\n";
        const char *problem = parse_line(line, &order->lines[order->line_count++]);
        if (problem)
            return problem;
    }
    return order->line_count ? NULL : "the order is empty\n";
}
