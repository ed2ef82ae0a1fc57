/* The web page's files, which are built from web/ and embedded in the program. */
#pragma once

#include "base/span.h"

struct page_asset {
    const char *content_type;
    struct span bytes; /* static */
};

/*
 * Finds the file at a URL's path, such as "/" or "/page.js". The page has no inline script or
 * style, and asks for nothing but these files and the API, so it runs under the strictest policy.
 */
bool page_find(const char *path, struct page_asset *asset);
