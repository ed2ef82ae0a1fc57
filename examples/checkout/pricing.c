#include <stdlib.h>
#include <string.h>

#include "checkout.h"

#define PROMOTION_COUNT 240
#define VOUCHER_CENTS 90000
#define VOUCHER_CANDIDATES 15

/* By category, and within one the dearest first. */
static int compare_lines(const void *left, const void *right)
{
    const struct product *a = ((const struct line *)left)->product;
    const struct product *b = ((const struct line *)right)->product;
    if (a->category != b->category)
        return a->category - b->category;
    if (a->cents != b->cents)
        return a->cents > b->cents ? -1 : 1;
    return strcmp(a->sku, b->sku);
}

static long spent_in_category(const struct order *order, int category)
{
    long cents = 0;
    for (size_t i = 0; i < order->line_count; i++) {
        if (order->lines[i].product->category == category)
            cents += order->lines[i].cents;
    }
    return cents;
}

static void discount_category(struct order *order, int category, long percent)
{
    for (size_t i = 0; i < order->line_count; i++) {
        struct line *line = &order->lines[i];
        if (line->product->category == category)
            line->cents -= line->cents * percent / 100;
    }
}

static void apply_promotions(struct order *order)
{
    for (int promotion = 0; promotion < PROMOTION_COUNT; promotion++) {
        int category = promotion % CATEGORY_COUNT;
        long threshold = 50000 * (1 + promotion / CATEGORY_COUNT);
        if (spent_in_category(order, category) >= threshold)
            discount_category(order, category, 2);
    }
}

/* The most that a voucher can pay for, if it pays only for whole items, one from each line. */
static long best_voucher_use(const struct line *lines, size_t count, long credit)
{
    if (count == 0)
        return 0;
    long without = best_voucher_use(lines + 1, count - 1, credit);
    long price = lines->cents / lines->quantity;
    if (price > credit)
        return without;
    long with = price + best_voucher_use(lines + 1, count - 1, credit - price);
    return with > without ? with : without;
}

void price_order(struct order *order)
{
    for (size_t i = 0; i < order->line_count; i++)
        order->lines[i].cents = order->lines[i].product->cents * order->lines[i].quantity;
    qsort(order->lines, order->line_count, sizeof(order->lines[0]), compare_lines);
    apply_promotions(order);

    size_t count = order->line_count < VOUCHER_CANDIDATES ? order->line_count : VOUCHER_CANDIDATES;
    order->voucher = best_voucher_use(order->lines, count, VOUCHER_CENTS);

    long subtotal = -order->voucher;
    for (size_t i = 0; i < order->line_count; i++)
        subtotal += order->lines[i].cents;
    order->tax = subtotal / 5;
    order->total = subtotal + order->tax;
}
