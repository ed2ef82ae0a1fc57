#include "binary/dwarf_unit.h"

#include <dwarf.h>

#include "base/map.h"
#include "base/search.h"

#define NESTING_LIMIT 512
#define REFERENCE_LIMIT 16
/* Of the calls inlined in one function. They can share lists, so the file's size is no bound. */
#define CALL_RANGE_LIMIT (UINT32_C(1) << 18)
#define NONE UINT32_MAX

struct scope {
    Dwarf_Die die;
    const void *last_inside; /* the place of the last entry that was seen within it */
    uint32_t parent;
};

struct inlined_call {
    Dwarf_Die die;
    uint32_t caller; /* NONE for the function itself */
};

struct function {
    Dwarf_Die die;
    bool indexed;
    VECTOR(struct inlined_call) calls; /* callers come before what they call */
    struct range_index call_ranges;
};

struct dwarf_unit {
    const struct binary *binary;
    VECTOR(struct scope) scopes; /* in the order of the file */
    VECTOR(struct function) functions;
    struct range_index function_ranges;
    bool indexed_copies;
    struct map copies; /* the place of a declaration -> an address */
};

/* A walk in the order of the file. It never goes back, whatever damaged sibling links say. */
struct walk {
    const void *reached;
    unsigned depth;
};

static bool walk_reach(struct walk *walk, const Dwarf_Die *die)
{
    if (die->addr <= walk->reached)
        return false;
    walk->reached = die->addr;
    return true;
}

static bool walk_to_child(struct walk *walk, Dwarf_Die *parent, Dwarf_Die *child)
{
    return walk->depth < NESTING_LIMIT && dwarf_child(parent, child) == 0 &&
           walk_reach(walk, child);
}

static bool walk_to_sibling(struct walk *walk, Dwarf_Die *die)
{
    return dwarf_siblingof(die, die) == 0 && walk_reach(walk, die);
}

void dwarf_add_ranges(const struct binary *binary, Dwarf_Die *die, uint32_t value,
                      struct range_index *index)
{
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
    ptrdiff_t next = 0;
    while (index->ranges.count < RANGE_LIMIT &&
           (next = dwarf_ranges(die, next, &base, &start, &end)) > 0) {
        if (dwarf_address_is_live(binary, start))
            range_index_add(index, start, end, value);
    }
}

static void add_function(struct dwarf_unit *unit, Dwarf_Die *die)
{
    /* Most are declarations, and this asks only their abbreviation. */
    if (!dwarf_hasattr(die, DW_AT_low_pc) && !dwarf_hasattr(die, DW_AT_ranges))
        return;
    dwarf_add_ranges(unit->binary, die, (uint32_t)unit->functions.count, &unit->function_ranges);
    vector_push(&unit->functions, (struct function){*die});
}

static bool is_scope(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_module || tag == DW_TAG_subprogram;
}

/* Recurses at most NESTING_LIMIT deep. */
static void index_scopes(struct dwarf_unit *unit, struct walk *walk, Dwarf_Die *parent,
                         uint32_t scope)
{
    Dwarf_Die die;
    bool more = walk_to_child(walk, parent, &die);
    for (walk->depth++; more; more = walk_to_sibling(walk, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            add_function(unit, &die);
        if (tag == DW_TAG_lexical_block) {
            index_scopes(unit, walk, &die, scope);
        } else if (is_scope(tag) && dwarf_haschildren(&die) > 0 &&
                   (tag != DW_TAG_subprogram || !dwarf_hasattr(&die, DW_AT_declaration))) {
            uint32_t inner = (uint32_t)unit->scopes.count;
            vector_push(&unit->scopes, (struct scope){die, NULL, scope});
            index_scopes(unit, walk, &die, inner);
            unit->scopes.items[inner].last_inside = walk->reached;
        }
    }
    walk->depth--;
}

/* Recurses at most NESTING_LIMIT deep. */
static void index_calls(const struct dwarf_unit *unit, struct function *function, struct walk *walk,
                        Dwarf_Die *parent, uint32_t caller)
{
    Dwarf_Die die;
    bool more = walk_to_child(walk, parent, &die);
    for (walk->depth++; more; more = walk_to_sibling(walk, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine) {
            uint32_t call = (uint32_t)function->calls.count;
            vector_push(&function->calls, (struct inlined_call){die, caller});
            if (function->call_ranges.ranges.count < CALL_RANGE_LIMIT)
                dwarf_add_ranges(unit->binary, &die, call, &function->call_ranges);
            index_calls(unit, function, walk, &die, call);
        } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
                   tag == DW_TAG_catch_block) {
            index_calls(unit, function, walk, &die, caller);
        }
    }
    walk->depth--;
}

struct dwarf_unit *dwarf_unit_create(const struct binary *binary, Dwarf_Die *root)
{
    struct dwarf_unit *unit = xcalloc(1, sizeof(*unit));
    unit->binary = binary;
    index_scopes(unit, &(struct walk){root->addr}, root, NONE);
    range_index_sort(&unit->function_ranges);
    return unit;
}

void dwarf_unit_destroy(struct dwarf_unit *unit)
{
    if (!unit)
        return;
    vector_for_each(function, &unit->functions) {
        vector_deinit(&function->calls);
        range_index_deinit(&function->call_ranges);
    }
    vector_deinit(&unit->functions);
    vector_deinit(&unit->scopes);
    range_index_deinit(&unit->function_ranges);
    map_deinit(&unit->copies);
    free(unit);
}

static uint32_t innermost_call(const struct function *function, uint64_t address)
{
    uint32_t innermost = NONE;
    for (const struct range *range = range_index_find(&function->call_ranges, address); range;
         range = range_index_find_next(&function->call_ranges, range, address)) {
        if (innermost == NONE || range->value > innermost)
            innermost = range->value;
    }
    return innermost;
}

void dwarf_unit_find_calls(struct dwarf_unit *unit, uint64_t address, die_vector *calls)
{
    calls->count = 0;
    const struct range *range = range_index_find(&unit->function_ranges, address);
    if (!range)
        return;
    struct function *function = &unit->functions.items[range->value];
    if (!function->indexed) {
        index_calls(unit, function, &(struct walk){function->die.addr}, &function->die, NONE);
        range_index_sort(&function->call_ranges);
        function->indexed = true;
    }
    for (uint32_t call = innermost_call(function, address); call != NONE;
         call = function->calls.items[call].caller)
        vector_push(calls, function->calls.items[call].die);
    vector_push(calls, function->die);
}

bool dwarf_unit_find_scope(const struct dwarf_unit *unit, const Dwarf_Die *die, Dwarf_Die *scope)
{
    const struct scope *scopes = unit->scopes.items;
    uint32_t before =
        (uint32_t)COUNT_LEADING(i, unit->scopes.count, scopes[i].die.addr < die->addr);
    for (uint32_t i = before ? before - 1 : NONE; i != NONE; i = scopes[i].parent) {
        if (die->addr <= scopes[i].last_inside) {
            *scope = scopes[i].die;
            return true;
        }
    }
    return false;
}

Dwarf_Die dwarf_declaration_of(Dwarf_Die die)
{
    for (int i = 0; i < REFERENCE_LIMIT; i++) {
        Dwarf_Attribute reference;
        Dwarf_Die target;
        if ((!dwarf_attr(&die, DW_AT_abstract_origin, &reference) &&
             !dwarf_attr(&die, DW_AT_specification, &reference)) ||
            !dwarf_formref_die(&reference, &target))
            break;
        die = target;
    }
    return die;
}

uint64_t dwarf_unit_find_copy(struct dwarf_unit *unit, const Dwarf_Die *declaration)
{
    if (!unit->indexed_copies) {
        vector_for_each(range, &unit->function_ranges.ranges) {
            Dwarf_Die declared = dwarf_declaration_of(unit->functions.items[range->value].die);
            map_put(&unit->copies, (uintptr_t)declared.addr)->value = range->start;
        }
        unit->indexed_copies = true;
    }
    const struct map_entry *copy = map_find(&unit->copies, (uintptr_t)declaration->addr);
    return copy ? copy->value : 0;
}
