#include "../checkout.h"

/* In the catalog's order. */
static struct bin bins[CATALOG_SIZE];

void warehouse_fill(void)
{
    for (size_t i = 0; i < CATALOG_SIZE; i++)
        bins[i].product = catalog_at(i);
}

static struct bin *find_bin(const struct product *product)
{
    return &bins[product - catalog_at(0)];
}

void reserve_stock(const struct order *order)
{
    for (size_t i = 0; i < order->line_count; i++)
        find_bin(order->lines[i].product)->reserved += order->lines[i].quantity;
}
