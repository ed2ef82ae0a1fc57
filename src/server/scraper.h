/* Pulls profiles from Go programs' /debug/pprof endpoints. docs/querying.md describes it. */
#pragma once

#include "store/store.h"

struct scraper;

/* Checks the URLs, of which there may be none, and the interval. Asks nothing yet. */
MUST_USE struct error *scraper_create(const text_vector *urls, int64_t interval,
                                      struct scraper **scraper);
/* Starts a thread for each URL, which blocks every signal. The store must outlive the scraper. */
MUST_USE struct error *scraper_start(struct scraper *scraper, struct store *store);
/* Abandons the requests in progress, and frees it. */
void scraper_destroy(struct scraper *scraper);
