#include "runtimes/survey.h"

#include "unwind/arch/arm64_decode.h"
#include "unwind/arch/x86_64_decode.h"

enum {
    MAX_PART_SIZE = 256 << 10,
    MAX_PARTS = 8,
};

struct surveying {
    struct module *module;
    struct survey *survey;
    struct cfi_range part; /* the one in hand */
};

void survey_deinit(struct survey *survey)
{
    vector_deinit(&survey->parts);
    vector_deinit(&survey->callees);
    vector_deinit(&survey->constants);
}

static bool find_range(struct module *module, uint64_t address, struct cfi_range *range)
{
    struct cfi_row row;
    return module->cfi && cfi_find(module->cfi, address, range, &row);
}

static bool holds(const u64_vector *numbers, uint64_t wanted)
{
    vector_for_each(number, numbers) {
        if (*number == wanted)
            return true;
    }
    return false;
}

static void add_part(struct survey *survey, uint64_t start)
{
    if (survey->parts.count < MAX_PARTS && !holds(&survey->parts, start))
        vector_push(&survey->parts, start);
}

/* A tail call is taken to be unconditional, and to go to a function's start. */
static void note_jump(const struct surveying *surveying, uint64_t target, bool is_conditional)
{
    struct cfi_range range;
    if (!target || (target >= surveying->part.start && target < surveying->part.end) ||
        !find_range(surveying->module, target, &range))
        return;
    if (target == range.start && !is_conditional)
        vector_push(&surveying->survey->callees, target);
    else
        add_part(surveying->survey, range.start);
}

static void read_x86_64(const struct surveying *surveying, struct region code)
{
    struct survey *survey = surveying->survey;
    struct instruction at = {.next = surveying->part.start};
    while (at.next < surveying->part.end && x86_64_decode(code, at.next, &at)) {
        const ZydisDecodedOperand *first = &at.operands[0];
        const ZydisDecodedOperand *second = &at.operands[1];
        ZydisInstructionCategory category = at.info.meta.category;
        if (category == ZYDIS_CATEGORY_CALL && first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            vector_push(&survey->callees, at.next + first->imm.value.u);
        else if (category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR)
            note_jump(surveying, at.target, category == ZYDIS_CATEGORY_COND_BR);
        else if (at.info.mnemonic == ZYDIS_MNEMONIC_LEA && second->mem.base == ZYDIS_REGISTER_RIP)
            vector_push(&survey->constants, at.next + (uint64_t)second->mem.disp.value);
        else if (at.info.mnemonic == ZYDIS_MNEMONIC_MOV &&
                 second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            vector_push(&survey->constants, second->imm.value.u);
    }
}

/* An address is made in two steps, its page and then the rest, which mostly lie close together. */
static void read_arm64(const struct surveying *surveying, struct region code)
{
    struct survey *survey = surveying->survey;
    uint64_t pages[ARM64_PC] = {0};
    for (uint64_t address = surveying->part.start; address < surveying->part.end;
         address += ARM64_INSTRUCTION_SIZE) {
        struct arm64_instruction at = arm64_decode(code, address);
        bool is_sum = at.operation == ARM64_ADD && at.other == ARM64_ZERO && at.to < ARM64_PC;
        if (at.operation == ARM64_CALL && at.target)
            vector_push(&survey->callees, at.target);
        else if (at.operation == ARM64_JUMP || at.operation == ARM64_BRANCH)
            note_jump(surveying, at.target, at.operation == ARM64_BRANCH);
        else if (is_sum && at.from == ARM64_ZERO)
            pages[at.to] = (uint64_t)at.immediate;
        else if (is_sum && at.from < ARM64_PC && pages[at.from])
            vector_push(&survey->constants, pages[at.from] + (uint64_t)at.immediate);
    }
}

void survey_take(struct module *module, uint64_t address, struct survey *survey)
{
    survey->parts.count = survey->callees.count = survey->constants.count = 0;
    struct surveying surveying = {module, survey};
    struct cfi_range *part = &surveying.part;
    if (find_range(module, address, part))
        add_part(survey, part->start);
    for (size_t i = 0; i < survey->parts.count; i++) {
        if (!find_range(module, survey->parts.items[i], part))
            continue;
        part->end = MIN(part->end, part->start + MAX_PART_SIZE);
        (module->arch == &arch_arm64 ? read_arm64 : read_x86_64)(
            &surveying, binary_segment_at(module->binary, part->start));
    }
}

bool survey_mentions(const struct module *module, const struct survey *survey, const char *prefix)
{
    vector_for_each(constant, &survey->constants) {
        if (span_starts_with(binary_bytes_from(module->binary, *constant), prefix))
            return true;
    }
    return false;
}

/* Whether these four bytes could be the part of an instruction that gives the target. */
static inline bool may_refer(bool is_arm64, uint32_t word, uint64_t address, uint64_t target)
{
    if (is_arm64)
        return (word & 0xfffffc00) == (0x91000000 | (target & 0xfff) << 10); /* add, of the rest */
    return word == target || word == (uint32_t)(target - address - sizeof(word));
}

static void find_users_in(struct module *module, struct region code, const char *text,
                          uint64_t target, u64_vector *parts)
{
    CLEANUP(survey_deinit) struct survey survey = {0};
    bool is_arm64 = module->arch == &arch_arm64;
    size_t step = is_arm64 ? ARM64_INSTRUCTION_SIZE : 1;
    uint32_t word;
    for (size_t i = 0; i + sizeof(word) <= code.bytes.length; i += step) {
        memcpy(&word, code.bytes.data + i, sizeof(word));
        if (LIKELY(!may_refer(is_arm64, word, code.address + i, target)))
            continue;
        survey_take(module, code.address + i, &survey);
        if (survey_mentions(module, &survey, text))
            vector_append(parts, survey.parts.items, survey.parts.count);
    }
}

void survey_find_users(struct module *module, const char *text, u64_vector *parts)
{
    struct region texts = binary_section(module->binary, ".rodata");
    const char *found = texts.bytes.length
                            ? memmem(texts.bytes.data, texts.bytes.length, text, strlen(text) + 1)
                            : NULL;
    const Elf64_Phdr *header;
    for (size_t i = 0; found && (header = binary_program_header(module->binary, i)); i++) {
        if (header->p_type == PT_LOAD && header->p_flags & PF_X)
            find_users_in(module, binary_segment_at(module->binary, header->p_vaddr), text,
                          texts.address + (uint64_t)(found - texts.bytes.data), parts);
    }
}

void survey_find_callers(struct module *module, uint64_t callee, u64_vector *callers)
{
    enum {
        CALL = 0xe8,
        CALL_SIZE = 5,
    };
    CLEANUP(survey_deinit) struct survey survey = {0};
    struct region code = binary_segment_at(module->binary, callee);
    for (size_t i = 0; i + CALL_SIZE <= code.bytes.length; i++) {
        const char *call = memchr(code.bytes.data + i, CALL, code.bytes.length - CALL_SIZE + 1 - i);
        if (!call)
            break;
        i = (size_t)(call - code.bytes.data);
        uint32_t distance;
        memcpy(&distance, call + 1, sizeof(distance));
        if (distance != (uint32_t)(callee - code.address - i - CALL_SIZE))
            continue;
        survey_take(module, code.address + i, &survey);
        if (holds(&survey.callees, callee) && !holds(callers, survey.parts.items[0]))
            vector_push(callers, survey.parts.items[0]);
    }
}
