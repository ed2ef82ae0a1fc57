#include "binary/kallsyms.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "binary/line_reader.h"
#include "binary/symbol_name.h"

#define FILE_SIZE_LIMIT MiB(256)
/* The file has no sizes. A symbol further than this from the next one is the last of its area. */
#define FUNCTION_SIZE_LIMIT KiB(256)
#define PAGE KiB(4)

struct entry {
    uint64_t address;
    uint32_t name;   /* an offset in `names`; 0 for what merely ends the function before it */
    uint16_t module; /* 0 for the kernel itself */
    uint8_t binding;
};

struct kallsyms {
    VECTOR(struct entry) entries;
    struct strbuf names;
};

struct parser {
    struct kallsyms *symbols;
    struct interner modules;
    bool saw_address;
    bool is_unsorted;
};

/* The linker script's marks have the type of a function. */
static bool is_section_mark(struct span name)
{
    return span_starts_with(name, "_") &&
           (span_is(name, "_text") || span_is(name, "_stext") || span_is(name, "_etext") ||
            span_is(name, "_sinittext") || span_is(name, "_einittext") ||
            span_ends_with(name, "_text_start") || span_ends_with(name, "_text_end"));
}

static bool is_function(char type, struct span name)
{
    return (type == 't' || type == 'T' || type == 'w' || type == 'W') && !is_section_mark(name);
}

/* "ADDRESS TYPE NAME", then for a module a tab and "[MODULE]". */
static void parse_line(void *context, struct span line)
{
    struct parser *parser = context;
    struct kallsyms *symbols = parser->symbols;
    struct entry entry = {0};
    struct span type;
    struct span name;
    if (!line_take_hex(&line, &entry.address) || !span_split(&line, ' ', &type) ||
        type.length != 1 || !span_split(&line, '\t', &name))
        return;
    /* Half of the file: the padding before each function. */
    if (span_starts_with(name, "__pfx_"))
        return;
    parser->saw_address |= entry.address != 0;
    if (line.length)
        entry.module = (uint16_t)interner_add(&parser->modules, line);

    const struct entry *last = symbols->entries.count ? &vector_last(&symbols->entries) : NULL;
    if (is_function(type.data[0], name)) {
        entry.name = (uint32_t)symbols->names.length;
        entry.binding = type.data[0] == 'T' ? STB_GLOBAL : STB_WEAK;
        symbol_name_add(&symbols->names, name);
        strbuf_add_char(&symbols->names, '\0');
    } else if (last && !last->name && !entry.module && last->address <= entry.address) {
        return; /* the kernel's own data, after the first */
    }
    parser->is_unsorted |= last && entry.address < last->address;
    vector_push(&symbols->entries, entry);
}

static int compare_entries(const void *a, const void *b)
{
    return COMPARE(((const struct entry *)a)->address, ((const struct entry *)b)->address);
}

static struct alias alias_of(const struct kallsyms *symbols, const struct entry *entry)
{
    return (struct alias){span_of(symbols->names.data + entry->name), entry->binding};
}

static void keep_best_aliases(struct kallsyms *symbols)
{
    size_t kept = 0;
    vector_for_each(entry, &symbols->entries) {
        struct entry *last = kept ? &symbols->entries.items[kept - 1] : NULL;
        if (!last || last->address != entry->address)
            symbols->entries.items[kept++] = *entry;
        else if (!last->name || (entry->name && alias_is_better(alias_of(symbols, entry),
                                                                alias_of(symbols, last))))
            *last = *entry;
    }
    symbols->entries.count = kept;
}

DEFINE_POINTER_CLEANUP(struct kallsyms, kallsyms_destroy)

struct error *kallsyms_create(const char *path, struct kallsyms **symbols)
{
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(errno, "cannot open %s", path);
    CLEANUP(kallsyms_destroyp) struct kallsyms *made = xcalloc(1, sizeof(*made));
    strbuf_add_char(&made->names, '\0');

    struct parser parser = {made};
    struct line_reader reader = {fd, FILE_SIZE_LIMIT};
    struct error *error = line_reader_read(&reader, parse_line, &parser);
    interner_deinit(&parser.modules);
    TRY(error_wrap(error, "%s", path));
    if (!made->entries.count)
        return error_create(ERROR_INPUT, "%s lists no symbols", path);
    if (!parser.saw_address)
        return error_create(ERROR_PERMISSION,
                            "%s hides its addresses; they need CAP_SYSLOG and a "
                            "kernel.kptr_restrict below 2",
                            path);
    if (parser.is_unsorted)
        vector_sort(&made->entries, compare_entries);
    keep_best_aliases(made);
    *symbols = MOVE(made);
    return NULL;
}

void kallsyms_destroy(struct kallsyms *symbols)
{
    if (!symbols)
        return;
    vector_deinit(&symbols->entries);
    strbuf_deinit(&symbols->names);
    free(symbols);
}

const char *kallsyms_find(const struct kallsyms *symbols, uint64_t address)
{
    const struct entry *entries = symbols->entries.items;
    size_t next = 0;
    for (size_t high = symbols->entries.count; next < high;) {
        size_t middle = next + (high - next) / 2;
        if (entries[middle].address <= address)
            next = middle + 1;
        else
            high = middle;
    }
    if (!next || !entries[next - 1].name)
        return NULL;

    /* Of a module's last function, only the page that it starts in is known to be the module's. */
    const struct entry *found = &entries[next - 1];
    bool is_last = next == symbols->entries.count || entries[next].module != found->module ||
                   entries[next].address - found->address > FUNCTION_SIZE_LIMIT;
    if (is_last && address / PAGE != found->address / PAGE)
        return NULL;
    return symbols->names.data + found->name;
}
