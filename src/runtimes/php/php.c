/* Recognises PHP, and finds what the walker and the unwinder need in its binary. */
#include "runtimes/php/php.h"

#include "base/alloc.h"
#include "base/cursor.h"
#include "binary/symbol_lookup.h"
#include "unwind/arch/arm64_decode.h"
#include "unwind/arch/x86_64_decode.h"

static const struct {
    unsigned major, minor;
    struct php_offsets offsets;
} releases[] = {
#define LAYOUT(major, minor, ...) {major, minor, {__VA_ARGS__}},
#include "runtimes/php/layouts.def"
#undef LAYOUT
};

const struct php_offsets *php_find_offsets(struct php_version version)
{
    for (size_t i = 0; i < ARRAY_SIZE(releases); i++)
        if (releases[i].major == version.major && releases[i].minor == version.minor)
            return &releases[i].offsets;
    return NULL;
}

/* Takes up to three digits, and the byte after them, which it returns; or 0xff if there are none.
 */
static uint8_t read_number(struct cursor *text, unsigned *number)
{
    *number = 0;
    for (int digits = 0; digits <= 3; digits++) {
        uint8_t byte = cursor_u8(text);
        if (byte < '0' || byte > '9')
            return digits && !text->failed ? byte : 0xff;
        *number = *number * 10 + byte - '0';
    }
    return 0xff;
}

bool php_find_version(struct span constants, struct php_version *version)
{
    /* No symbol has it before 8.3. A compiler may keep pieces of this string elsewhere too. */
    static const char header[] = "X-Powered-By: PHP/";
    struct cursor rest = cursor_of(constants);
    for (const uint8_t *found;
         (found = memmem(rest.at, cursor_left(&rest), header, strlen(header)));) {
        cursor_skip(&rest, (size_t)(found - rest.at) + strlen(header));
        struct cursor text = rest;
        if (read_number(&text, &version->major) == '.' &&
            read_number(&text, &version->minor) == '.' &&
            read_number(&text, &version->patch) != 0xff)
            return true;
    }
    return false;
}

/* Advances `address` past the next instruction that moves something into the result register. */
static bool find_result(struct region code, uint64_t *address, ZydisDecodedOperand *source)
{
    struct instruction instruction;
    while (x86_64_decode(code, *address, &instruction)) {
        *address = instruction.next;
        *source = instruction.operands[1];
        if (instruction.info.mnemonic == ZYDIS_MNEMONIC_MOV &&
            instruction.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            x86_64_register_holding(instruction.operands[0].reg.value) == arch_x86_64.result)
            return true;
    }
    return false;
}

bool php_find_thread_block(struct region code, struct php_layout *layout)
{
    /* A library loads the offset from its GOT; in a program the linker has made it a constant. */
    ZydisDecodedOperand source;
    for (uint64_t next = code.address; find_result(code, &next, &source);) {
        if (source.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
            layout->block_offset = source.imm.value.s;
            return layout->block_offset < 0;
        }
        if (source.type == ZYDIS_OPERAND_TYPE_MEMORY && source.mem.base == ZYDIS_REGISTER_RIP) {
            layout->block_offset_slot = next + (uint64_t)source.mem.disp.value;
            return true;
        }
    }
    return false;
}

/* Where the dynamic linker puts the address of an exported variable; or 0. */
static uint64_t find_slot(struct binary *binary, uint64_t variable)
{
    struct span symbols = binary_bytes_from(binary, binary_dynamic_value(binary, DT_SYMTAB));
    struct cursor table = cursor_of(binary_dynamic_table(binary, DT_RELA, DT_RELASZ));
    Elf64_Rela relocation;
    while (cursor_left(&table) >= sizeof(relocation)) {
        cursor_read(&table, &relocation, sizeof(relocation));
        uint32_t type = ELF64_R_TYPE(relocation.r_info);
        if (type != R_X86_64_GLOB_DAT && type != R_AARCH64_GLOB_DAT)
            continue;
        Elf64_Sym symbol;
        struct cursor entry = cursor_at(symbols, ELF64_R_SYM(relocation.r_info) * sizeof(symbol));
        cursor_read(&entry, &symbol, sizeof(symbol));
        if (symbol.st_value == variable)
            return relocation.r_offset;
    }
    return 0;
}

static struct php_variable find_variable(struct binary *binary, const char *name)
{
    Elf64_Sym symbol;
    if (!binary_find_symbol(binary, name, STT_OBJECT, &symbol))
        return (struct php_variable){0};
    uint64_t slot = find_slot(binary, symbol.st_value);
    return (struct php_variable){slot ? slot : symbol.st_value, slot != 0};
}

/* What a function returns, if that is a constant; else 0. */
static int64_t find_arm64_constant(struct region code)
{
    for (uint64_t at = 0; at < code.bytes.length; at += ARM64_INSTRUCTION_SIZE) {
        struct arm64_instruction move = arm64_decode(code, code.address + at);
        if (move.operation == ARM64_ADD && move.to == X0)
            return move.from == ARM64_ZERO ? move.immediate : 0;
    }
    return 0;
}

static enum php_vm find_vm(struct binary *binary)
{
    struct region code = binary_function_code(binary, "zend_vm_kind");
    if (binary_machine(binary) == EM_AARCH64)
        return (enum php_vm)find_arm64_constant(code);
    ZydisDecodedOperand source;
    for (uint64_t next = code.address; find_result(code, &next, &source);)
        if (source.type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return (enum php_vm)source.imm.value.u;
    return 0;
}

/* Any one address might be in an epilogue. */
static void find_vm_rules(struct module *module, struct region vm, struct cfi_row *rules)
{
    enum {
        PROBES = 4,
    };
    for (size_t i = 1; i < PROBES; i++) {
        const struct site *site = module_site(module, vm.address + vm.bytes.length / PROBES * i);
        if (site->kind == SITE_RULES && site->row->count >= rules->count &&
            (site->row->cfa.source == module->arch->fp ||
             (rules->cfa.source != module->arch->fp && site->row->cfa.offset > rules->cfa.offset)))
            memcpy(rules, site->row, cfi_row_bytes(site->row).length);
    }
}

static void find_functions(struct module *module, struct php_build *build)
{
    static const char *const vm_callers[PHP_VM_CALLERS] = {
        "zend_call_function", "zend_generator_resume", "zend_execute",
        /* Link-time optimisation may inline the last into these. */
        "zend_execute_script", "zend_execute_scripts"};
    struct binary *binary = module->binary;
    for (size_t i = 0; i < PHP_VM_CALLERS; i++)
        build->vm_callers[i] = binary_function_code(binary, vm_callers[i]).address;
    build->call_function = build->vm_callers[0];
    build->collect_cycles = binary_function_code(binary, "zend_gc_collect_cycles").address;
    struct region fiber = binary_function_code(binary, "make_fcontext");
    build->make_fcontext = (struct cfi_range){fiber.address, fiber.address + fiber.bytes.length};
    struct region vm = binary_function_code(binary, "execute_ex");
    build->execute_ex = vm.address;
    build->vm = find_vm(binary);
    find_vm_rules(module, vm, &build->vm_rules);
}

static struct error *find_layout(struct binary *binary, struct php_build *build)
{
    struct span constants = binary_section(binary, ".rodata").bytes;
    struct php_version version;
    if (!php_find_version(constants.length ? constants : binary_bytes(binary), &version))
        return error_create(ERROR_UNSUPPORTED, "this is PHP, but its version cannot be found");
    char *name = build->base.version;
    snprintf(name, sizeof(build->base.version), "PHP %u.%u.%u", version.major, version.minor,
             version.patch);
    const struct php_offsets *offsets = php_find_offsets(version);
    if (!offsets) {
        size_t last = ARRAY_SIZE(releases) - 1;
        return error_create(ERROR_UNSUPPORTED, "%s is not supported (%u.%u to %u.%u are)", name,
                            releases[0].major, releases[0].minor, releases[last].major,
                            releases[last].minor);
    }
    struct php_layout *layout = &build->layout;
    layout->offsets = *offsets;
    if (offsets->frameless_opcodes) {
        layout->frameless_functions = find_variable(binary, "zend_flf_functions");
        layout->frameless_handlers = find_variable(binary, "zend_flf_handlers");
    }
    layout->globals = find_variable(binary, "executor_globals");
    if (layout->globals.address)
        return NULL;
    layout->is_thread_safe = true;
    if (binary_machine(binary) != EM_X86_64)
        return error_create(ERROR_UNSUPPORTED,
                            "a thread-safe build of %s is read on x86-64, but not on arm64", name);
    layout->globals = find_variable(binary, "executor_globals_offset");
    if (layout->globals.address &&
        php_find_thread_block(binary_function_code(binary, "tsrm_get_ls_cache_tcb_offset"), layout))
        return NULL;
    return error_create(ERROR_UNSUPPORTED,
                        "this thread-safe build of %s does not say where a thread's globals are",
                        name);
}

static void destroy_build(struct runtime_build *build)
{
    function_release(((struct php_build *)build)->collector);
    free(build);
}

/* Up to 8.4, opcache and the helpers of its JIT are a library of their own. */
static bool is_opcache(struct binary *binary)
{
    Elf64_Sym symbol;
    return binary_find_export(binary, "zend_extension_entry", &symbol) &&
           binary_find_export(binary, "zend_jit_status", &symbol);
}

static struct error *recognise(struct module *module, struct runtime_build **result)
{
    Elf64_Sym symbol;
    bool is_engine = binary_find_mark(module->binary, "execute_ex", STT_FUNC, &symbol) &&
                     binary_find_symbol(module->binary, "zend_call_function", STT_FUNC, &symbol);
    if (!is_engine && !is_opcache(module->binary))
        return NULL;
    CLEANUP(freep) struct php_build *build = xcalloc(1, sizeof(*build));
    build->base.is_companion = !is_engine;
    if (is_engine) {
        TRY(find_layout(module->binary, build));
        TRY(runtime_check_cpu(module, build->base.version));
        find_functions(module, build);
        build->base.layout = (struct span){(const char *)&build->layout, sizeof(build->layout)};
        build->collector = function_create_label(FRAME_PHP, span_of(MARKER_GC));
    }
    *result = &MOVE(build)->base;
    return NULL;
}

/* Built-in functions have frames of their own, by PHP's names. A server in Go may link PHP in. */
static bool is_machinery(const struct runtime_build *build UNUSED, const struct site *site,
                         const char *symbol UNUSED)
{
    return site->kind != SITE_GO;
}

const struct runtime_type php_runtime = {
    .kind = FRAME_PHP,
    .recognise = recognise,
    .destroy_build = destroy_build,
    .walker = &php_walker,
    .describe = php_describe,
    .step = php_step,
    .place = php_place,
    .is_machinery = is_machinery,
};
