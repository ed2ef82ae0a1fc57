/*
 * Which methods were inlined at an address. The compiler records a *point* at each call and
 * safepoint, and with -XX:+DebugNonSafepoints wherever the answer changes. A point leads to a chain
 * of scopes, each with a method and a bytecode index.
 */
#include "runtimes/hotspot/encoding.h"
#include "runtimes/hotspot/jvm.h"

enum {
    MAX_FOLLOWED = 96, /* instructions */
    MAX_LOOPS = 8,
    SCOPE_SIZE = 15, /* at most, of the three numbers that we need */
};

struct point {
    uint64_t pc;
    uint32_t scope; /* 0 if there is none */
};

static struct point read_point(struct jvm *jvm, const struct blob *blob, uint32_t index)
{
    const struct jvm_layout *layout = jvm->layout;
    uint64_t address = blob->points + (uint64_t)index * layout->point_size;
    int32_t offset = (int32_t)jvm_field_read(jvm->memory, address, layout->point_pc);
    return (struct point){blob->start + (uint64_t)(int64_t)offset,
                          (uint32_t)jvm_field_read(jvm->memory, address, layout->point_scope)};
}

/* The first at or after `pc`. */
static struct point find_point(struct jvm *jvm, const struct blob *blob, uint64_t pc)
{
    struct point found = {UINT64_MAX};
    for (uint32_t low = 0, high = blob->point_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        struct point point = read_point(jvm, blob, middle);
        if (point.pc < pc) {
            low = middle + 1;
        } else {
            high = middle;
            found = point;
        }
    }
    return found;
}

bool jvm_has_point(struct jvm *jvm, const struct blob *blob, uint64_t pc)
{
    return find_point(jvm, blob, pc).pc == pc;
}

static bool has_looped(const uint64_t *loops, size_t count, uint64_t address)
{
    while (count--)
        if (loops[count] == address)
            return true;
    return false;
}

/*
 * The point that execution comes to, going once round each loop. The next by address would give
 * the end of a loop to whatever follows it, and the end of a method to its rarest paths.
 */
static struct point follow_to_point(struct jvm *jvm, const struct blob *blob, uint64_t pc)
{
    uint64_t loops[MAX_LOOPS];
    size_t loop_count = 0;
    struct point point = find_point(jvm, blob, pc);
    struct instruction instruction;
    for (int i = 0; i < MAX_FOLLOWED && pc < point.pc; i++) {
        if (!follow_decode(jvm->memory, pc, &instruction))
            break;
        bool is_jump = instruction.info.mnemonic == ZYDIS_MNEMONIC_JMP;
        bool is_inside = blob->start <= instruction.target && instruction.target < blob->end;
        if (instruction.info.mnemonic == ZYDIS_MNEMONIC_RET || (is_jump && !is_inside))
            return (struct point){0};
        bool is_loop = instruction.info.meta.category == ZYDIS_CATEGORY_COND_BR && is_inside &&
                       instruction.target <= pc && loop_count < MAX_LOOPS &&
                       !has_looped(loops, loop_count, pc);
        if (is_loop)
            loops[loop_count++] = pc;
        pc = is_jump || is_loop ? instruction.target : instruction.next;
        if (is_jump || is_loop)
            point = find_point(jvm, blob, pc);
    }
    return point;
}

static struct spot_frame describe(struct jvm *jvm, uint64_t address, uint64_t index)
{
    const struct method *method = jvm_compiled_method(jvm, address);
    if (!method)
        return (struct spot_frame){0};
    return (struct spot_frame){method->function, jvm_method_line(method, index)};
}

/* 0 if the chain is damaged. */
static size_t read_chain(struct jvm *jvm, const struct blob *blob, uint32_t scope,
                         struct spot_frame *frames)
{
    unsigned release = jvm->layout->release;
    for (size_t count = 0; count < JVM_MAX_INLINED;) {
        char bytes[SCOPE_SIZE];
        if (!view_read(jvm->memory, blob->scopes + scope, bytes, sizeof(bytes)))
            break;
        struct cursor cursor = cursor_of((struct span){bytes, sizeof(bytes)});
        uint32_t caller = jvm_read_number(&cursor, release);
        uint64_t number = jvm_read_number(&cursor, release);
        /* It counts from -1, which is the method's entry. */
        uint32_t index = jvm_read_number(&cursor, release);
        if (cursor.failed || !number || caller >= scope)
            break;
        uint64_t method = view_u64(jvm->memory, blob->metadata + (number - 1) * sizeof(uint64_t));
        frames[count++] = describe(jvm, method, index - (index > 0));
        if (!caller)
            return method == blob->method ? count : 0;
        scope = caller;
    }
    return 0;
}

size_t jvm_read_scopes(struct jvm *jvm, const struct blob *blob, uint64_t pc, bool is_exact,
                       struct spot_frame frames[JVM_MAX_INLINED])
{
    bool is_entry = pc < blob->frame_complete;
    struct point point = {0};
    if (blob->point_count && !is_entry)
        point =
            jvm->is_dense ? find_point(jvm, blob, pc + is_exact) : follow_to_point(jvm, blob, pc);
    if (!point.scope) {
        frames[0] = describe(jvm, blob->method, is_entry ? 0 : UINT64_MAX);
        return 1;
    }
    size_t count = read_chain(jvm, blob, point.scope, frames);
    if (!count)
        frames[count++] = (struct spot_frame){0};
    return count;
}
