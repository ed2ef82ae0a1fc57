#include "binary/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <unistd.h>

#include "../own_code.h"
#include "base/alloc.h"

static const struct cfi_rule *rule_for(const struct cfi_row *row, int number)
{
    static const struct cfi_rule same = {CFI_SAME};
    for (uint32_t i = 0; i < row->count; i++) {
        if (row->rules[i].target == number)
            return &row->rules[i];
    }
    return number == row->return_address.target ? &row->return_address : &same;
}

static void assert_same_as_libdw(const struct cfi_row *row, Dwarf_Frame *frame)
{
    Dwarf_Op *operations;
    size_t count;
    assert_int_equal(dwarf_frame_cfa(frame, &operations, &count), 0);
    bool simple = count == 1 && operations[0].atom == DW_OP_bregx;
    assert_int_equal(row->cfa.kind, simple ? CFI_IS_REGISTER : CFI_IS_EXPRESSION);
    if (simple) {
        assert_int_equal(row->cfa.source, operations[0].number);
        assert_int_equal(row->cfa.offset, operations[0].number2);
    }
    for (int number = 0; number <= 16; number++) {
        Dwarf_Op room[3];
        assert_int_equal(dwarf_frame_register(frame, number, room, &operations, &count), 0);
        bool at_offset = count && count <= 2 && operations == room &&
                         operations[0].atom == DW_OP_call_frame_cfa &&
                         operations[count - 1].atom != DW_OP_stack_value;
        const struct cfi_rule *rule = rule_for(row, number);
        assert_int_equal(rule->kind == CFI_AT_OFFSET, at_offset);
        if (at_offset)
            assert_int_equal(rule->offset, count == 2 ? operations[1].number : 0);
    }
}

TEST(the_rules_of_libc_are_those_that_libdw_finds)
{
    const char *path = own_library_path("/libc.so");
    CLEANUP(binary_destroyp) struct binary *binary = open_binary(path);
    struct cfi *cfi = cfi_create(binary);
    elf_version(EV_CURRENT);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    Dwarf_CFI *oracle = dwarf_getcfi_elf(elf);
    struct region text = binary_section(binary, ".text");
    size_t compared = 0;
    for (uint64_t offset = 0; offset < text.bytes.length; offset += 23) {
        struct cfi_range range;
        struct cfi_row row;
        bool found = cfi_find(cfi, text.address + offset, &range, &row);
        CLEANUP(freep) Dwarf_Frame *frame = NULL;
        assert_int_equal(found, dwarf_cfi_addrframe(oracle, text.address + offset, &frame) == 0);
        if (found)
            assert_same_as_libdw(&row, frame);
        compared += found;
    }
    assert_true(compared > 10000);
    dwarf_cfi_end(oracle);
    elf_end(elf);
    close(fd);
    cfi_destroy(cfi);
}

/* A .debug_frame: the usual common entry for x86-64, then one for 0x1000 to 0x1100. */
static bool row_of(struct span instructions, uint64_t address, struct cfi_row *row)
{
    static const char head[] =
        "\x10\0\0\0\xff\xff\xff\xff\x01\0\x01\x78\x10\x0c\x07\x08\x90\x01\0\0"
        "?\0\0\0\0\0\0\0\0\x10\0\0\0\0\0\0\0\x01\0\0\0\0\0\0";
    static char bytes[256];
    memcpy(bytes, head, sizeof(head) - 1);
    memcpy(bytes + sizeof(head) - 1, instructions.data, instructions.length);
    bytes[20] = (char)(20 + instructions.length);
    struct cfi_section section = {{{bytes, sizeof(head) - 1 + instructions.length}}, true};
    struct cfi_entry entry;
    assert_true(cfi_entry_read(&section, cfi_entry_next(&section, 0), &entry));
    return cfi_row_at(&entry, address, row);
}

#define BYTES(text) ((struct span){text, sizeof(text) - 1})

TEST(remembered_rules_come_back_after_an_early_return)
{
    /* +1: CFA 16, rbp saved; +4: remember, CFA 8, rbp restored; +1: restore state. */
    struct span code = BYTES("\x41\x0e\x10\x86\x02\x44\x0a\x0e\x08\xc6\x41\x0b");
    static const int offsets[] = {8, 16, 16, 16, 16, 8, 16};
    for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
        struct cfi_row row;
        assert_true(row_of(code, 0x1000 + i, &row));
        assert_int_equal(row.cfa.offset, offsets[i]);
        assert_int_equal(rule_for(&row, 6)->kind, offsets[i] == 16 ? CFI_AT_OFFSET : CFI_SAME);
    }
}

TEST(the_offset_of_the_cfa_outlasts_an_expression)
{
    struct span code = BYTES("\x0e\x20\x0f\x02\x77\x08\x41\x0d\x06");
    struct cfi_row row;
    assert_true(row_of(code, 0x1000, &row));
    assert_int_equal(row.cfa.kind, CFI_IS_EXPRESSION);
    assert_true(row_of(code, 0x1001, &row));
    assert_int_equal(row.cfa.source, 6);
    assert_int_equal(row.cfa.offset, 32);
}

TEST(damaged_instructions_give_no_rules)
{
    struct cfi_row row;
    assert_false(row_of(BYTES("\x0b"), 0x1000, &row));
    assert_false(row_of(BYTES("\x0a\x0a\x0a\x0a\x0a\x0a\x0a\x0a\x0a"), 0x1000, &row));
    assert_false(row_of(BYTES("\x0f\x7f\x00"), 0x1000, &row));
    assert_false(row_of(BYTES("\x0e\xff\xff\xff\xff\x7f"), 0x1000, &row));
    assert_false(row_of(BYTES("\x3f\x00"), 0x1000, &row));
}

TEST(random_instructions_give_rules_within_bounds)
{
    uint64_t seed = 1;
    size_t accepted = 0;
    for (int round = 0; round < 100000; round++) {
        char code[24];
        size_t length = random_below(&seed, sizeof(code));
        for (size_t i = 0; i < length; i++)
            code[i] = (char)random_below(&seed, round % 2 ? 256 : 24);
        struct cfi_row row;
        if (row_of((struct span){code, length}, 0x10ff, &row)) {
            assert_in_range(row.count, 0, CFI_REGISTERS - 1);
            accepted++;
        }
    }
    assert_true(accepted > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rules_of_libc_are_those_that_libdw_finds),
        cmocka_unit_test(remembered_rules_come_back_after_an_early_return),
        cmocka_unit_test(the_offset_of_the_cfa_outlasts_an_expression),
        cmocka_unit_test(damaged_instructions_give_no_rules),
        cmocka_unit_test(random_instructions_give_rules_within_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
