#include "../checkout.h"

/* In the order that a picker walks past them: an aisle for each category. */
static struct bin bins[CATALOG_SIZE];

void warehouse_fill(void)
{
    struct bin *next = bins;
    for (int aisle = 0; aisle < CATEGORY_COUNT; aisle++) {
        for (size_t i = 0; i < CATALOG_SIZE; i++) {
            if (catalog_at(i)->category == aisle)
                next++->product = catalog_at(i);
        }
    }
}

/* Every product has a bin. */
static struct bin *find_bin(const struct product *product)
{
    struct bin *bin;
    for (bin = bins; bin->product != product; bin++)
        continue;
    return bin;
}

void reserve_stock(const struct order *order)
{
    for (size_t i = 0; i < order->line_count; i++)
        find_bin(order->lines[i].product)->reserved += order->lines[i].quantity;
}
