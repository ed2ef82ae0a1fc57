/*
 * A small shop's checkout service, for `make demo` to profile. It takes an order over HTTP, prices
 * it, reserves its stock, and answers with a compressed receipt. It brings its own customers. Its
 * two versions differ in warehouse.c.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CATALOG_SIZE 6400
#define CATEGORY_COUNT 40
#define SHOPPER_COUNT 3
#define MAX_LINES 512
#define MAX_MESSAGE 16384

/* main.c */

extern atomic_bool stopping;

static inline uint32_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 33;
}

/* catalog.c */

struct product {
    char sku[16];
    char title[40];
    int category;
    long cents;
};

void catalog_fill(void);
const struct product *catalog_at(size_t index);
const struct product *catalog_find(const char *sku);

/* order.c */

struct line {
    const struct product *product;
    long quantity;
    long cents; /* for the whole line, once priced */
};

struct order {
    struct line lines[MAX_LINES];
    size_t line_count;
    long voucher, tax, total;
};

/* Reads lines of "SKU QUANTITY", changing `text`. Returns what is wrong with it, or NULL. */
const char *parse_order(char *text, struct order *order);

/* pricing.c */

void price_order(struct order *order);

/* warehouse.c */

struct bin {
    const struct product *product;
    atomic_long reserved;
};

void warehouse_fill(void);
void reserve_stock(const struct order *order);

/* receipt.c */

struct receipt {
    unsigned char gzip[MAX_MESSAGE];
    size_t length;
};

bool make_receipt(const struct order *order, struct receipt *receipt);

/* http.c */

struct message {
    char bytes[MAX_MESSAGE];
    char *body; /* within `bytes`, and followed by a NUL */
};

/* Both fail once the peer has gone. Messages are not pipelined. */
bool http_receive(int connection, struct message *message);
bool http_send(int connection, const char *head, const void *body, size_t length);

/* server.c and shopper.c: threads that run until `stopping` */

void *run_worker(void *listener);
void *run_shopper(void *address);
