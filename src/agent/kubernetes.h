/*
 * Follows one node's pods, by listing and then watching them, on a thread of its own. A fault is
 * said once, and the request is tried again. Thread-safe.
 */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

struct kubernetes;

/* All are borrowed. */
struct kubernetes_options {
    const char *node;
    const char *api; /* NULL for the address that a pod finds in its environment */
    const char
        *credentials; /* a folder with `token` and `ca.crt`; NULL for the service account's */
};

MUST_USE struct error *kubernetes_create(const struct kubernetes_options *options,
                                         struct kubernetes **kubernetes);
void kubernetes_destroy(struct kubernetes *kubernetes);
DEFINE_POINTER_CLEANUP(struct kubernetes, kubernetes_destroy)

/* As pod_table_describe. It never waits for the network. */
bool kubernetes_describe(struct kubernetes *kubernetes, struct span uid, struct span id,
                         struct span name, struct strbuf *facts);
/* Grows when the facts of a known pod change. */
uint64_t kubernetes_revision(struct kubernetes *kubernetes);
