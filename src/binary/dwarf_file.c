#include "binary/dwarf_file.h"

#include <pthread.h>

#include "base/alloc.h"

#define NAME_SIZE 24

static const char section_names[][NAME_SIZE] = {
    "",
    ".shstrtab",
    ".debug_line",
    ".debug_info",
    ".debug_abbrev",
    ".debug_addr",
    ".debug_ranges",
    ".debug_rnglists",
    ".debug_str_offsets",
    ".debug_str",
    ".debug_line_str",
};
enum {
    NAMES_SECTION = 1,
    LINE_SECTION = 2,
    SECTION_COUNT = ARRAY_SIZE(section_names)
};

/* An ELF file whose sections all hold one placeholder, until their data is pointed elsewhere. */
struct image {
    Elf64_Ehdr header;
    Elf64_Shdr sections[SECTION_COUNT];
    char names[SECTION_COUNT][NAME_SIZE];
    char placeholder[8];
};

struct dwarf_file {
    struct image image;
    Elf *elf;
    Dwarf *dwarf;
};

static void build_image(struct image *image, uint16_t machine)
{
    image->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = machine,
        .e_version = EV_CURRENT,
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shoff = offsetof(struct image, sections),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = SECTION_COUNT,
        .e_shstrndx = NAMES_SECTION,
    };
    memcpy(image->names, section_names, sizeof(image->names));
    for (uint32_t i = 1; i < SECTION_COUNT; i++) {
        bool is_names = i == NAMES_SECTION;
        image->sections[i] = (Elf64_Shdr){
            .sh_name = i * NAME_SIZE,
            .sh_type = is_names ? SHT_STRTAB : SHT_PROGBITS,
            .sh_offset =
                is_names ? offsetof(struct image, names) : offsetof(struct image, placeholder),
            .sh_size = is_names ? sizeof(image->names) : sizeof(image->placeholder),
            .sh_addralign = 1,
        };
    }
}

static bool lend_sections(Elf *elf, struct binary *binary)
{
    /* All or none: lines without their inlined calls would be put down to the wrong function. */
    uint64_t inflated = 0;
    for (size_t i = LINE_SECTION; i < SECTION_COUNT; i++)
        inflated += MIN(binary_inflated_size(binary, section_names[i]), UINT32_MAX);
    if (!binary_may_take(binary, inflated))
        return false;
    for (size_t i = LINE_SECTION; i < SECTION_COUNT; i++) {
        Elf_Data *data = elf_getdata(elf_getscn(elf, i), NULL);
        if (!data)
            return false;
        struct span bytes = binary_section(binary, section_names[i]).bytes;
        /* Without the placeholder, libdw would refuse a dwz file that has only strings. */
        if (i == LINE_SECTION && !bytes.length)
            continue;
        data->d_buf = (void *)bytes.data;
        data->d_size = bytes.length;
    }
    if (inflated)
        binary_release_pages(binary);
    return true;
}

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

struct dwarf_file *dwarf_file_create(struct binary *binary)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);

    struct dwarf_file *file = xcalloc(1, sizeof(*file));
    build_image(&file->image, binary_machine(binary));
    file->elf = elf_memory((char *)&file->image, sizeof(file->image));
    if (file->elf && lend_sections(file->elf, binary))
        file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (file->dwarf)
        return file;
    dwarf_file_destroy(file);
    return NULL;
}

void dwarf_file_destroy(struct dwarf_file *file)
{
    if (!file)
        return;
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    free(file);
}

Dwarf *dwarf_file_handle(const struct dwarf_file *file)
{
    return file->dwarf;
}
