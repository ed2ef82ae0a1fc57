/*
 * The tables say nothing of continuations. But as it starts the JVM works out where their fields
 * are, and keeps that in variables, which the library's symbols lead to.
 */
#include "binary/symbol_lookup.h"
#include "capture/walker.h"
#include "runtimes/hotspot/jvm.h"

#define CHUNK_FIELD(name) "_ZN26jdk_internal_vm_StackChunk" name "_offsetE"

/* Its address in the library; or 0. */
static uint64_t find_variable(const struct jvm *jvm, const char *name)
{
    Elf64_Sym symbol;
    return binary_find_symbol(jvm->library, name, STT_OBJECT, &symbol) ? symbol.st_value : 0;
}

/* 0 if there is none. */
static uint64_t read_variable(struct jvm *jvm, const char *name, size_t size)
{
    uint64_t address = find_variable(jvm, name);
    return address ? view_uint(jvm->memory, jvm->bias + address, size) : 0;
}

static uint32_t read_offset(struct jvm *jvm, const char *name)
{
    return (uint32_t)read_variable(jvm, name, sizeof(uint32_t));
}

/* The others move objects while threads run, and leave old copies that look sound. */
static bool moves_only_at_safepoints(struct jvm *jvm)
{
    static const char *const flags[] = {"UseG1GC", "UseSerialGC", "UseParallelGC"};
    for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
        if (read_variable(jvm, flags[i], 1))
            return true;
    return false;
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

/*
 * No variable has these two. One small function takes a thread and a continuation, loads the
 * thread's entry, and compares that entry's continuation with the one that it was given.
 */
static void read_entry_offsets(struct jvm *jvm, struct chunk_layout *chunks)
{
    static const char name[] =
        "_ZN12Continuation39get_continuation_entry_for_continuationEP10JavaThreadP7oopDesc";
    Elf64_Sym symbol;
    if (!binary_find_symbol(jvm->library, name, STT_FUNC, &symbol))
        return;
    uint64_t start = jvm->bias + symbol.st_value;
    ZydisRegister entry = ZYDIS_REGISTER_NONE;
    struct instruction instruction;
    for (uint64_t pc = start;
         pc - start < symbol.st_size && follow_decode(jvm->memory, pc, &instruction);
         pc = instruction.next) {
        ZydisMnemonic mnemonic = instruction.info.mnemonic;
        if (mnemonic != ZYDIS_MNEMONIC_MOV && mnemonic != ZYDIS_MNEMONIC_CMP)
            continue;
        bool is_first = instruction.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY;
        const ZydisDecodedOperand *field = &instruction.operands[!is_first];
        const ZydisDecodedOperand *other = &instruction.operands[is_first];
        if (field->type != ZYDIS_OPERAND_TYPE_MEMORY || field->mem.index != ZYDIS_REGISTER_NONE)
            continue;
        if (mnemonic == ZYDIS_MNEMONIC_MOV && !is_first && !entry &&
            field->mem.base == ZYDIS_REGISTER_RDI) {
            entry = other->reg.value;
            chunks->thread_entry = (uint32_t)field->mem.disp.value;
        } else if (mnemonic == ZYDIS_MNEMONIC_CMP && entry && field->mem.base == entry &&
                   is_register(other, ZYDIS_REGISTER_RSI)) {
            chunks->entry_continuation = (uint32_t)field->mem.disp.value;
            return;
        }
    }
}

static bool is_complete(const struct chunk_layout *chunks)
{
    const uint32_t fields[] = {
        chunks->chunk_owner, chunks->chunk_parent, chunks->chunk_size, chunks->chunk_sp,
        chunks->chunk_bottom ? chunks->chunk_bottom : chunks->chunk_arguments};
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        if (!fields[i] || fields[i] >= chunks->chunk_stack)
            return false;
    return chunks->chunk_stack <= WALKER_OBJECT_SIZE && chunks->entry_continuation &&
           chunks->continuation_tail && chunks->safepoint_state && chunks->safepoint_count;
}

bool jvm_read_chunk_layout(struct jvm *jvm)
{
    const struct jvm_layout *layout = jvm->layout;
    if (!jvm->library || !layout->thread_stack_base.size || !layout->thread_stack_size.size ||
        !layout->thread_anchor.size || !layout->anchor_sp.size || !layout->oop_base ||
        !layout->oop_shift || !moves_only_at_safepoints(jvm))
        return false;
    uint64_t compressed = find_variable(jvm, "UseCompressedOops");
    jvm->chunk_layout = (struct chunk_layout){
        .heap_base = layout->oop_base,
        .safepoint_state = find_variable(jvm, "_ZN20SafepointSynchronize6_stateE"),
        .safepoint_count = find_variable(jvm, "_ZN20SafepointSynchronize18_safepoint_counterE"),
        .thread_stack_base = layout->thread_stack_base.offset,
        .thread_stack_size = layout->thread_stack_size.offset,
        .thread_last_sp = (uint32_t)layout->thread_anchor.offset + layout->anchor_sp.offset,
        .continuation_tail = read_offset(jvm, "_ZN28jdk_internal_vm_Continuation12_tail_offsetE"),
        .chunk_owner = read_offset(jvm, CHUNK_FIELD("12_cont")),
        .chunk_parent = read_offset(jvm, CHUNK_FIELD("14_parent")),
        .chunk_size = read_offset(jvm, CHUNK_FIELD("12_size")),
        .chunk_sp = read_offset(jvm, CHUNK_FIELD("10_sp")),
        .chunk_stack = read_offset(jvm, "_ZN23InstanceStackChunkKlass16_offset_of_stackE"),
        .chunk_bottom = read_offset(jvm, CHUNK_FIELD("14_bottom")),
        .chunk_arguments = read_offset(jvm, CHUNK_FIELD("15_argsize")),
        .is_compressed = view_u8(jvm->memory, jvm->bias + compressed),
        .shift = view_u8(jvm->memory, jvm->bias + layout->oop_shift),
    };
    read_entry_offsets(jvm, &jvm->chunk_layout);
    jvm->entry_return = read_variable(jvm, "_ZN17ContinuationEntry10_return_pcE", sizeof(uint64_t));
    return compressed && jvm->entry_return && is_complete(&jvm->chunk_layout);
}
