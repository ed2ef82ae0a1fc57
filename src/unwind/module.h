/*
 * A binary, and all that we have worked out about the addresses in it. Each address is worked out
 * once, so a sample costs a hash lookup a frame.
 *
 * A module is for one thread at a time. Sites never move or change, and they, `path` and `binary`
 * may be read from any thread for as long as the module lives, or until the sites are retired.
 */
#pragma once

#include "base/interner.h"
#include "base/map.h"
#include "binary/cfi.h"
#include "binary/go_table.h"
#include "capture/context.h"
#include "unwind/arch/arch.h"

/* How to get from a frame to its caller. */
enum site_kind {
    SITE_OPAQUE, /* we cannot read the file */
    SITE_RULES,
    SITE_ROOT,
    SITE_SIGNAL_RETURN,
    SITE_NO_RULES,
    SITE_GO,
};

/* Go functions that the runtime enters, or leaves, in a way of its own. */
enum go_role {
    GO_ORDINARY,
    GO_INJECTED,       /* a signal handler made it look called */
    GO_SWITCH,         /* moves to the system stack, and comes back */
    GO_SWITCH_MARK,    /* stands for a GO_SWITCH on the goroutine's stack */
    GO_GROW,           /* moves to the system stack, and may not come back */
    GO_SCHEDULER,      /* chooses another goroutine */
    GO_BORROWS_STACK,  /* moves only the stack pointer, to call the vDSO */
    GO_REPLACES_STACK, /* for part of its length it has no caller */
    GO_CALLED_FROM_C,
};

struct site {
    struct module *module;
    uint64_t address;        /* the one to name */
    uint64_t function_start; /* 0 if unknown */
    uint8_t kind;
    /*
     * A return to here would enter the next function from the top. That is how makecontext and its
     * kin end a fiber's stack.
     */
    bool planted;
    uint8_t role;              /* SITE_GO: enum go_role */
    uint32_t frame_size;       /* SITE_GO */
    const struct cfi_row *row; /* SITE_RULES; only the rules in use are there */
};

/* Where it keeps what a thread is working for. A variable's `slot` is the module's own address. */
struct module_context {
    struct context_place variable, labels;
    bool is_imported; /* the variable is another module's */
    bool is_musl;
};

struct module {
    char *path;
    struct binary *binary; /* NULL if the file could not be read */
    const struct arch *arch;
    struct cfi *cfi;
    struct go_table *go;
    int32_t goroutine_slot;
    bool has_shim; /* see capture/shim/layout.h; set by whoever creates the module */
    struct runtime_build *runtime; /* or NULL; set and freed by whoever creates the module */
    struct module_context context; /* likewise */
    struct map sites;
    struct map inferred; /* rows, or NULL, by pc and whether that is a return address */
    struct arena site_memory;
    struct interner rows;
    int64_t last_used, checked_at; /* for whoever caches it */
    size_t users;                  /* counted by whoever holds on to it */
};

/* Takes `binary`, which may be NULL. */
struct module *module_create(const struct arch *arch, const char *path, struct binary *binary);
void module_destroy(struct module *module);

const struct site *module_add_site(struct module *module, uint64_t address);
/* Forgets every site. They stay readable until the caller deinits the arena, or the module goes. */
struct arena module_retire_sites(struct module *module);

/* For a return address, pass the byte before it. */
static inline const struct site *module_site(struct module *module, uint64_t address)
{
    const struct site *site = map_get(&module->sites, address);
    return LIKELY(site) ? site : module_add_site(module, address);
}

/* For a SITE_NO_RULES: the rules that its code implies, or NULL. */
const struct cfi_row *module_infer_rules(struct module *module, uint64_t pc, bool in_call);
/* The call that ends at `return_address`. */
struct call module_find_call(const struct module *module, uint64_t return_address);
