#include "binary/dwarf_frames.h"

#include <dwarf.h>

#include "base/map.h"
#include "binary/dwarf_index.h"
#include "binary/symbol_name.h"

#define SCOPE_LIMIT 32

struct dwarf_frames {
    struct dwarf_index *index;
    struct symbol_table *symbols;
    struct interner *strings;
    struct map functions; /* the place of an entry -> struct function */
    struct arena arena;
    die_vector calls;
};

struct function {
    const char *name;
    uint32_t start_line;
};

struct dwarf_frames *dwarf_frames_create(struct binary *binary, struct binary *shared,
                                         struct symbol_table *symbols, struct interner *strings)
{
    struct dwarf_index *index = dwarf_index_create(binary, shared);
    if (!index)
        return NULL;
    struct dwarf_frames *dwarf = xmalloc(sizeof(*dwarf));
    *dwarf = (struct dwarf_frames){index, symbols, strings};
    return dwarf;
}

void dwarf_frames_destroy(struct dwarf_frames *dwarf)
{
    if (!dwarf)
        return;
    dwarf_index_destroy(dwarf->index);
    map_deinit(&dwarf->functions);
    arena_deinit(&dwarf->arena);
    vector_deinit(&dwarf->calls);
    free(dwarf);
}

/* Of the entry, or of what it is an instance or the definition of. Empty if there is none. */
static struct span inherited_text(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    const char *text = dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
    return text ? (struct span){text, strnlen(text, NAME_LENGTH_LIMIT)} : (struct span){"", 0};
}

static uint32_t number_or(Dwarf_Attribute *attribute, uint32_t fallback)
{
    Dwarf_Word value;
    return dwarf_formudata(attribute, &value) == 0 ? (uint32_t)value : fallback;
}

static struct span linkage_name(Dwarf_Die *die)
{
    struct span name = inherited_text(die, DW_AT_linkage_name);
    return name.length ? name : inherited_text(die, DW_AT_MIPS_linkage_name);
}

/* A lambda's type is a class without a name that has a call operator. */
static bool is_lambda(Dwarf_Die *type)
{
    Dwarf_Die member;
    for (int end = dwarf_child(type, &member); !end; end = dwarf_siblingof(&member, &member)) {
        if (span_starts_with(inherited_text(&member, DW_AT_name), "operator()"))
            return true;
    }
    return false;
}

static void add_own_name(struct strbuf *out, Dwarf_Die *die)
{
    struct span name = inherited_text(die, DW_AT_name);
    if (name.length)
        strbuf_add_span(out, name);
    else if (dwarf_tag(die) == DW_TAG_namespace)
        strbuf_add_text(out, "(anonymous namespace)");
    else
        strbuf_add_text(out, is_lambda(die) ? "{lambda}" : "{unnamed type}");
}

static const char *qualified_name(struct dwarf_frames *dwarf, Dwarf_Die die)
{
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    Dwarf_Die path[SCOPE_LIMIT];
    size_t count = 0;
    for (bool more = true; more && count < SCOPE_LIMIT;) {
        struct span mangled = {0};
        if (dwarf_tag(&die) == DW_TAG_subprogram)
            mangled = linkage_name(&die);
        if (mangled.length) {
            symbol_name_add(&name, mangled);
            break;
        }
        Dwarf_Die *declaration = &path[count++];
        *declaration = dwarf_declaration_of(die);
        more =
            dwarf_unit_find_scope(dwarf_index_unit(dwarf->index, declaration), declaration, &die);
    }
    while (count) {
        if (name.length)
            strbuf_add_text(&name, "::");
        add_own_name(&name, &path[--count]);
    }
    return name_keep(dwarf->strings, strbuf_span(&name));
}

/* Whether a part of a qualified name is `own_name`, template arguments and ABI tags aside. */
static bool is_named(const char *qualified, struct span own_name)
{
    struct span stem = own_name;
    span_split(&own_name, '<', &stem);
    for (const char *part = qualified; *part; part++) {
        if ((part == qualified || part[-1] == ':') && strncmp(part, stem.data, stem.length) == 0 &&
            (!part[stem.length] || strchr("<[", part[stem.length])))
            return true;
    }
    return false;
}

/*
 * GCC gives no linkage name to what is local to a unit, and spells templates and lambdas otherwise
 * than the demangler does. If the function was also compiled on its own, that copy's symbol has the
 * name that its inlined copies must share.
 */
static const char *name_of_copy(struct dwarf_frames *dwarf, struct dwarf_unit *unit, Dwarf_Die die,
                                struct span own_name)
{
    Dwarf_Die declaration = dwarf_declaration_of(die);
    uint64_t address = dwarf_unit_find_copy(unit, &declaration);
    if (!address)
        return NULL;
    const char *name =
        symbol_name_keep(dwarf->strings, symbol_table_find(dwarf->symbols, address, 0));
    /* The copy may have been folded into another function with the same code. */
    return name && is_named(name, own_name) ? name : NULL;
}

static const char *function_name(struct dwarf_frames *dwarf, struct dwarf_unit *unit,
                                 Dwarf_Die *die)
{
    struct span symbol = linkage_name(die);
    if (symbol.length)
        return symbol_name_keep(dwarf->strings, symbol_table_public_name(dwarf->symbols, symbol));
    struct span own_name = inherited_text(die, DW_AT_name);
    if (!own_name.length)
        return NULL;
    symbol = symbol_table_public_name(dwarf->symbols, own_name);
    if (!span_equal(symbol, own_name))
        return symbol_name_keep(dwarf->strings, symbol);
    const char *name = name_of_copy(dwarf, unit, *die, own_name);
    return name ? name : qualified_name(dwarf, *die);
}

static uint32_t start_line_of(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    return number_or(dwarf_attr_integrate(die, DW_AT_decl_line, &attribute), 0);
}

static struct function describe(struct dwarf_frames *dwarf, struct dwarf_unit *unit, Dwarf_Die die)
{
    /* All inlined copies of a function share an origin, and so one description. */
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    if (dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute), &origin))
        die = origin;
    struct function *function = map_get(&dwarf->functions, (uintptr_t)die.addr);
    if (!function) {
        function = arena_alloc(&dwarf->arena, sizeof(*function));
        *function = (struct function){function_name(dwarf, unit, &die), start_line_of(&die)};
        map_put(&dwarf->functions, (uintptr_t)die.addr)->pointer = function;
    }
    return *function;
}

void dwarf_frames_add(struct dwarf_frames *dwarf, uint64_t address, const char *function,
                      source_frame_vector *frames)
{
    Dwarf_Die root;
    if (!dwarf_index_find(dwarf->index, address, &root))
        return;
    struct line_table *lines = dwarf_index_lines(dwarf->index, &root);
    struct source_frame frame = {0};
    uint32_t file;
    if (line_table_find(lines, address, &file, &frame.line))
        frame.file = line_table_path(lines, file, dwarf->strings);

    struct dwarf_unit *unit = dwarf_index_unit(dwarf->index, &root);
    die_vector *calls = &dwarf->calls;
    dwarf_unit_find_calls(unit, address, calls);
    for (size_t i = 0; i + 1 < calls->count; i++) {
        Dwarf_Die *call = &calls->items[i];
        struct function inlined = describe(dwarf, unit, *call);
        frame.function = inlined.name;
        frame.start_line = inlined.start_line;
        if (inlined.name && calls->count - 1 <= INLINE_DEPTH_LIMIT)
            vector_push(frames, frame);

        Dwarf_Attribute attribute;
        file = number_or(dwarf_attr(call, DW_AT_call_file, &attribute), UINT32_MAX);
        frame = (struct source_frame){
            .file = line_table_path(lines, file, dwarf->strings),
            .line = number_or(dwarf_attr(call, DW_AT_call_line, &attribute), 0),
        };
    }

    frame.function = function;
    if (calls->count) {
        frame.start_line = start_line_of(&vector_last(calls));
        if (!function)
            frame.function = describe(dwarf, unit, vector_last(calls)).name;
    }
    if (calls->count || frame.file)
        vector_push(frames, frame);
}
