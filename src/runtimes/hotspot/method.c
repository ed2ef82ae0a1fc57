/* From a Method in the JVM's metaspace to a function. */
#include "base/clock.h"
#include "runtimes/hotspot/encoding.h"
#include "runtimes/hotspot/jvm.h"

#define UNSURE UINT64_MAX /* as a count of unloaded classes */

enum {
    ACCESS_NATIVE = 0x100,
    HAS_LINES = 1,
    MAX_LINES = 64 << 10, /* bytes of a table */
};

static void add_symbol(struct jvm *jvm, uint64_t symbol, struct strbuf *out)
{
    uint64_t length = jvm_field_read(jvm->memory, symbol, jvm->layout->symbol_length);
    view_add(jvm->memory, symbol + jvm->layout->symbol_text.offset, length, out);
}

/* Entry 0 stands for none. */
static void add_constant(struct jvm *jvm, uint64_t pool, uint64_t index, struct strbuf *out)
{
    if (index && index < jvm_field_read(jvm->memory, pool, jvm->layout->pool_length))
        add_symbol(jvm, view_u64(jvm->memory, pool + jvm->layout->pool_size + index * 8), out);
}

/* The table follows the bytecodes. Only its own end says how long it is. */
static void read_lines(struct jvm *jvm, uint64_t body, const struct method *method,
                       struct function_draft *draft)
{
    const struct jvm_layout *layout = jvm->layout;
    uint64_t start = method->code + method->code_size;
    uint64_t end = body + 8 * jvm_field_read(jvm->memory, body, layout->body_words);
    CLEANUP(strbuf_deinit) struct strbuf table = {0};
    if (jvm_field_read(jvm->memory, body, layout->body_flags) & HAS_LINES && end > start &&
        view_add(jvm->memory, start, MIN(end - start, MAX_LINES), &table))
        jvm_read_lines(strbuf_span(&table), layout->release, draft);
}

static bool is_described_by(const struct function *function, const struct function_draft *draft)
{
    return strcmp(function->name, strbuf_text(&draft->name)) == 0 &&
           strcmp(function->file, strbuf_text(&draft->file)) == 0 &&
           function->line_count == draft->lines.count &&
           span_equal((struct span){(const char *)function->lines,
                                    function->line_count * sizeof(struct line_entry)},
                      (struct span){(const char *)draft->lines.items,
                                    draft->lines.count * sizeof(struct line_entry)});
}

/* What is there now. It shares the function of `known`, which may be NULL, if that still fits. */
static bool read_method(struct jvm *jvm, uint64_t address, const struct method *known,
                        struct method *method)
{
    const struct jvm_layout *layout = jvm->layout;
    struct target_view *memory = jvm->memory;
    memory->failed = false;
    jvm->lessons++;
    uint64_t body = jvm_field_read(memory, address, layout->method_body);
    uint64_t pool = jvm_field_read(memory, body, layout->body_pool);
    uint64_t class = jvm_field_read(memory, pool, layout->pool_class);
    uint64_t loader = jvm_field_read(memory, class, layout->class_loader);
    *method = (struct method){
        .code = body + layout->body_size,
        .cache = jvm_field_read(memory, pool, layout->pool_cache),
        .class = class,
        .unloads = UNSURE,
        .code_size = (uint16_t)jvm_field_read(memory, body, layout->body_code_size),
        .is_native = jvm_field_read(memory, address, layout->method_access) & ACCESS_NATIVE,
    };
    if (memory->failed)
        return false;
    CLEANUP(strbuf_deinit) struct strbuf class_name = {0};
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    CLEANUP(strbuf_deinit) struct strbuf file = {0};
    add_symbol(jvm, jvm_field_read(memory, class, layout->class_name), &class_name);
    add_constant(jvm, pool, jvm_field_read(memory, body, layout->body_name), &name);
    add_constant(jvm, pool, jvm_field_read(memory, pool, layout->pool_file), &file);
    /* A loader that has been freed has no object either, so the boot loader is known by address. */
    if (!jvm->boot_loader && jvm->calm_since <= memory->since &&
        span_starts_with(strbuf_span(&class_name), "java/") &&
        !jvm_field_read(memory, loader, layout->loader_object) &&
        !jvm_field_read(memory, loader, layout->loader_is_hidden) && !memory->failed)
        jvm->boot_loader = loader;
    method->is_lasting = loader && loader == jvm->boot_loader;
    CLEANUP(function_draft_deinit) struct function_draft draft = {0};
    jvm_spell(strbuf_span(&class_name), strbuf_span(&name), strbuf_span(&file), &draft);
    read_lines(jvm, body, method, &draft);
    if (memory->failed)
        return false;
    method->function = known && is_described_by(known->function, &draft)
                           ? known->function
                           : jvm_add_function(jvm, &draft);
    method->read_at =
        known && known->function == method->function ? known->read_at : clock_monotonic();
    return method->function;
}

static struct method *keep(struct jvm *jvm, uint64_t address, const struct method *method)
{
    struct map_entry *entry = map_put(&jvm->methods, address);
    if (!entry->pointer)
        entry->pointer = arena_alloc(&jvm->arena, sizeof(*method));
    return memcpy(entry->pointer, method, sizeof(*method));
}

static bool is_current(const struct jvm *jvm, const struct method *method)
{
    return method->is_lasting || method->unloads == jvm->unloads;
}

const struct method *jvm_compiled_method(struct jvm *jvm, uint64_t address)
{
    const struct jvm_layout *layout = jvm->layout;
    const struct method *known = map_get(&jvm->methods, address);
    /* Redefining a class frees its methods too, and gives it another constant pool. */
    if (known && is_current(jvm, known)) {
        uint64_t body = jvm_field_read(jvm->memory, address, layout->method_body);
        uint64_t pool = jvm_field_read(jvm->memory, body, layout->body_pool);
        if (body + layout->body_size == known->code &&
            jvm_field_read(jvm->memory, pool, layout->pool_cache) == known->cache)
            return known;
    }
    struct method method;
    if (!read_method(jvm, address, known, &method))
        return NULL;
    if (jvm->calm_since <= jvm->memory->since)
        method.unloads = jvm->unloads;
    return keep(jvm, address, &method);
}

static bool fits(const struct method *method, const struct method_clues *clues)
{
    return !clues->cache || clues->cache == method->cache;
}

static struct method *find_again(struct jvm *jvm, const struct method_clues *clues,
                                 struct method *known)
{
    struct method method;
    bool is_read = read_method(jvm, clues->method, known, &method) && fits(&method, clues);
    if (jvm_is_calm(jvm)) {
        method.unloads = jvm->unloads;
        return is_read ? keep(jvm, clues->method, &method) : NULL;
    }
    /*
     * A class of the same shape may have taken the place of the frame's, before or since, and every
     * address with it. Only one that was there before the unloading too is sure.
     */
    if (!is_read || !(method.is_lasting || (known && known->function == method.function &&
                                            known->read_at <= jvm->memory->since)))
        return NULL;
    return keep(jvm, clues->method, &method);
}

const struct method *jvm_interpreted_method(struct jvm *jvm, const struct method_clues *clues)
{
    struct method *method = map_get(&jvm->methods, clues->method);
    int64_t time = jvm->memory->since;
    /* One that was read for a later sample says nothing about an earlier. */
    bool is_sure = method && is_current(jvm, method) && fits(method, clues) &&
                   (method->is_lasting || jvm->calm_since <= time);
    if (UNLIKELY(jvm->is_gone))
        return is_sure && (method->is_lasting || jvm_may_recall(jvm, method->used_at)) ? method
                                                                                       : NULL;
    if (UNLIKELY(!is_sure))
        method = find_again(jvm, clues, method);
    if (method)
        method->used_at = time;
    return method;
}

uint32_t jvm_method_line(const struct method *method, uint64_t index)
{
    return method->function->line_count && index < method->code_size
               ? function_find_line(method->function, (uint32_t)index)
               : 0;
}
