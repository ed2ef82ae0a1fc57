/*
 * A static flame graph: where its frames go, and the document around them. What a frame says and
 * its colour are its painter's choice.
 */
#pragma once

#include "profile/call_tree.h"

/* These bound the file's size: a frame takes at most a few KiB. */
#define SVG_MAX_FRAMES 10000
#define SVG_MAX_ROWS 256
#define SVG_MAX_NAME 400 /* characters */

#define SVG_ROOT SIZE_MAX

struct svg_paint {
    uint32_t fill;                   /* 0xRRGGBB */
    struct short_text before, after; /* the name, in the frame */
    struct strbuf facts;             /* lines for the tooltip; any bytes */
};

struct svg_key {
    uint32_t fill;
    const char *label;
};

struct svg_graph {
    const struct call_tree *tree; /* with no negative value */
    const char *title;            /* may be NULL */
    struct span summary;
    const struct svg_key *legend; /* ends with `{0}` */
    text_vector notes;
    /* `node` is an index into the tree's nodes, or SVG_ROOT. `paint` starts empty. */
    void (*paint)(const void *context, size_t node, struct svg_paint *paint);
    const void *context;
};

/* Appends a document that is valid XML whatever the bytes in any text, and has no script. */
void svg_graph_write(const struct svg_graph *graph, struct strbuf *out);
