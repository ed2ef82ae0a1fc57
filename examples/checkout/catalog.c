#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "checkout.h"

/* In order of SKU. */
static struct product products[CATALOG_SIZE];

void catalog_fill(void)
{
    static const char *const materials[] = {"Oak", "Copper", "Linen", "Glass", "Slate", "Wool"};
    static const char *const things[] = {"lamp", "kettle", "chair", "shelf", "vase", "clock"};
    uint64_t seed = 1;
    for (int i = 0; i < CATALOG_SIZE; i++) {
        struct product *product = &products[i];
        snprintf(product->sku, sizeof(product->sku), "SKU-%07d", i * 7);
        snprintf(product->title, sizeof(product->title), "%s %s no. %d", materials[i % 6],
                 things[i / 6 % 6], i / 36);
        product->category = next_random(&seed) % CATEGORY_COUNT;
        product->cents = 99 + next_random(&seed) % 20000;
    }
}

const struct product *catalog_at(size_t index)
{
    return &products[index % CATALOG_SIZE];
}

static int compare_sku(const void *sku, const void *product)
{
    return strcmp(sku, ((const struct product *)product)->sku);
}

const struct product *catalog_find(const char *sku)
{
    return bsearch(sku, products, CATALOG_SIZE, sizeof(products[0]), compare_sku);
}
