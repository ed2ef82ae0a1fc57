#include "binary/symbol_name.h"

#include <ctype.h>
#include <setjmp.h>

/* Keeps out libiberty.h, which the demangler does not need and whose x functions clash with ours.
 */
#define LIBIBERTY_H
#include <libiberty/ansidecl.h>
#include <libiberty/demangle.h>

#include "base/alloc.h"

#define ELLIPSIS "..."

static struct span without_version(struct span symbol)
{
    struct span name = symbol;
    span_split(&symbol, '@', &name);
    return name;
}

static bool is_clone_word(struct span word)
{
    static const char *const words[] = {
        "constprop",  "isra",  "part",   "cold",        "llvm",    "lto_priv",
        "localalias", "clone", "__uniq", "specialized", "argprom", "argelim",
    };
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (span_is(word, words[i]))
            return true;
    }
    return false;
}

static bool is_number(struct span word)
{
    for (size_t i = 0; i < word.length; i++) {
        if (!isdigit((unsigned char)word.data[i]))
            return false;
    }
    return word.length > 0;
}

/* Numbers alone are a suffix only on a plain name: `nested.0`, but not `main._omp_fn.0`. */
static struct span without_clone_suffix(struct span name)
{
    size_t length = name.length;
    for (size_t end = name.length; end;) {
        const char *dot = memrchr(name.data, '.', end);
        if (!dot)
            return (struct span){name.data, end};
        struct span word = {dot + 1, (size_t)(name.data + end - dot) - 1};
        end = (size_t)(dot - name.data);
        if (end && is_clone_word(word))
            length = end;
        else if (!is_number(word))
            break;
    }
    return (struct span){name.data, length};
}

struct printer {
    struct strbuf *out;
    size_t limit;
    jmp_buf too_long;
};

/* Back-references let a short symbol print for ever, and only a jump stops the demangler. */
static void print_piece(const char *piece, size_t length, void *context)
{
    struct printer *printer = context;
    size_t room = printer->limit - printer->out->length;
    strbuf_add(printer->out, piece, MIN(length, room));
    if (length > room)
        longjmp(printer->too_long, 1);
}

/*
 * The C++ demangler puts an array of (templates x references to their parameters) on the stack.
 * This overestimates both from the letters that could start one.
 */
static bool fits_demangler_stack(const char *symbol)
{
    size_t templates = 0;
    size_t references = 0;
    for (const char *at = symbol; *at; at++) {
        templates += at[0] == 'I';
        references += (at[0] == 'R' || at[0] == 'O') && (at[1] == 'T' || at[1] == 'S');
    }
    return templates * references <= 32768;
}

/* Only for thunks does the demangler print parameters that were not asked for. */
static void drop_thunk_parameters(struct strbuf *out, size_t start)
{
    const char *name = strbuf_text(out) + start;
    const char *close = strrchr(name, ')');
    size_t depth = 0;
    for (const char *at = close; at && at > name; at--) {
        depth += *at == ')';
        if (*at == '(' && !--depth) {
            strbuf_set_length(out, start + (size_t)(at - name));
            return;
        }
    }
}

static bool demangle(struct strbuf *out, const char *symbol)
{
    const size_t start = out->length;
    struct printer printer = {out, start + NAME_LENGTH_LIMIT - strlen(ELLIPSIS)};
    if (setjmp(printer.too_long)) {
        strbuf_add_text(out, ELLIPSIS);
        return true;
    }
    /* Rust first: its older symbols are valid C++ too, with a hash as their last part. */
    if (rust_demangle_callback(symbol, DMGL_NO_OPTS, print_piece, &printer))
        return true;
    strbuf_set_length(out, start);
    if (fits_demangler_stack(symbol) &&
        cplus_demangle_v3_callback(symbol, DMGL_NO_RECURSE_LIMIT, print_piece, &printer)) {
        if (symbol[2] == 'T' && strchr("hvc", symbol[3]))
            drop_thunk_parameters(out, start);
        return true;
    }
    strbuf_set_length(out, start);
    return false;
}

static bool is_mangled(struct span name)
{
    return span_starts_with(name, "_Z") || span_starts_with(name, "_R");
}

void symbol_name_add(struct strbuf *out, struct span symbol)
{
    struct span name = without_clone_suffix(without_version(symbol));
    if (is_mangled(name) && name.length <= MANGLED_LENGTH_LIMIT) {
        CLEANUP(freep) char *terminated = xmemdup(name.data, name.length);
        if (demangle(out, terminated))
            return;
    }
    /* glibc's prefix for calls that bypass the PLT. */
    if (span_starts_with(name, "__GI_"))
        name = (struct span){name.data + strlen("__GI_"), name.length - strlen("__GI_")};
    bool cut = name.length >= NAME_LENGTH_LIMIT;
    strbuf_add(out, name.data, cut ? NAME_LENGTH_LIMIT - strlen(ELLIPSIS) : name.length);
    if (cut)
        strbuf_add_text(out, ELLIPSIS);
}

const char *symbol_name_keep(struct interner *strings, struct span symbol)
{
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    symbol_name_add(&name, symbol);
    return name_keep(strings, strbuf_span(&name));
}

static size_t leading_underscores(struct span name)
{
    size_t count = 0;
    while (count < name.length && name.data[count] == '_')
        count++;
    return count;
}

bool alias_is_better(struct alias alias, struct alias other)
{
    struct span a = without_version(alias.name);
    struct span b = without_version(other.name);
    /* Exported names come first, so that the choice is the same once a file is stripped. */
    int order = COMPARE(alias.binding == STB_LOCAL, other.binding == STB_LOCAL);
    if (!order)
        order = COMPARE(leading_underscores(a), leading_underscores(b));
    if (!order)
        order = COMPARE(alias.binding == STB_WEAK, other.binding == STB_WEAK);
    if (!order)
        order = COMPARE(a.length, b.length);
    if (!order)
        order = memcmp(a.data, b.data, a.length);
    return order < 0;
}
