/*
 * One ELF file that a process has mapped, held open so that it outlives the process and its path.
 *
 * The file may be truncated, malformed or hostile, and may change beneath us: none of that crashes
 * or hangs. Addresses are the file's own virtual addresses, as `readelf` shows them.
 *
 * Every function here is thread-safe. Spans stay valid as long as the binary.
 */
#pragma once

#include <elf.h>

#include "base/error.h"
#include "base/span.h"

/* A longer build id counts as none. */
#define BUILD_ID_SIZE_LIMIT 64

struct binary;

/*
 * Reads only the headers. Takes `fd`, even on failure. `path` is the file's name as the process
 * sees it. `root` is a descriptor of that process's root folder, which is duplicated, or -1 if it
 * is ours: separate debug files are looked for there first.
 */
MUST_USE struct error *binary_create(int fd, const char *path, int root, struct binary **binary);
/* The vDSO of this process, which is that of every 64-bit process on the machine. */
MUST_USE struct error *binary_create_vdso(struct binary **binary);
void binary_destroy(struct binary *binary);
DEFINE_POINTER_CLEANUP(struct binary, binary_destroy)

const char *binary_path(const struct binary *binary);
/* The GNU build id's bytes; empty if it has none. */
struct span binary_build_id(const struct binary *binary);
/* The ELF header's e_machine and e_entry. */
uint16_t binary_machine(const struct binary *binary);
uint64_t binary_entry(const struct binary *binary);

/*
 * False once the file has been overwritten in place or cut short, after which what is read from it
 * means nothing. Deleting or renaming it does no harm, nor does touching one that has a build id.
 * Costs a system call.
 */
bool binary_is_intact(struct binary *binary);

/*
 * For an executable mapping of `length` bytes at file offset `offset`: the address of its first
 * byte. False if no executable segment lies there.
 */
bool binary_mapping_address(const struct binary *binary, uint64_t offset, uint64_t length,
                            uint64_t *address);

/* Bytes of the file, and the address that they are loaded at (0 if they are not). */
struct region {
    struct span bytes;
    uint64_t address;
};

/* The loadable segment that holds `address`, as far as the file has it; else empty. */
struct region binary_segment_at(const struct binary *binary, uint64_t address);
/* The first segment of that type, such as PT_GNU_EH_FRAME; else empty. */
struct region binary_segment(const struct binary *binary, uint32_t type);
/* A section by name, inflated on first use if it is compressed; empty if missing or damaged. */
struct region binary_section(struct binary *binary, const char *name);

/*
 * The separate debug file on this machine (by build id or debuglink, and verified), or NULL. Looked
 * for once, never over the network, and owned by `binary`.
 */
struct binary *binary_debug_file(struct binary *binary);

/* Takes the file's pages, and its debug file's, out of our resident memory until they are read.
 * Accepts NULL. */
void binary_release_pages(struct binary *binary);
/*
 * Frees the sections that were inflated for naming, here and in the debug file. This alone ends the
 * life of spans, so call it only once the binary's symbolizer is destroyed.
 */
void binary_forget_dwarf(struct binary *binary);
/* Says, once, that part of it is left unread for want of memory. */
void binary_say_too_large(struct binary *binary);

/* For the parsers of this layer. */

/* Whether a table of that size is within the allowance (allowance.h). If not, it says so. */
bool binary_may_take(struct binary *binary, uint64_t size);
/* What the section inflates to; 0 if it is missing or not compressed. Inflates nothing. */
uint64_t binary_inflated_size(const struct binary *binary, const char *name);

/* Takes `bytes`, which came from malloc, even on failure. */
MUST_USE struct error *binary_create_in_memory(char *bytes, size_t length, const char *path,
                                               struct binary **binary);
/* The whole file. */
struct span binary_bytes(const struct binary *binary);
/* The root that it was created with. */
int binary_root(const struct binary *binary);

/* The headers, which are our own copies, by index; NULL beyond the last. */
const Elf64_Phdr *binary_program_header(const struct binary *binary, size_t index);
const Elf64_Shdr *binary_section_header(const struct binary *binary, size_t index);
/* The index of the section of that name that has contents, or 0. Inflates nothing. */
size_t binary_find_section(const struct binary *binary, const char *name);
struct region binary_section_at(struct binary *binary, size_t index);

/* What is loaded from `address` to the end of its segment; else empty. */
struct span binary_bytes_from(const struct binary *binary, uint64_t address);
/* Whether the address lies in an executable segment. Separate debug files know this too. */
bool binary_is_code(const struct binary *binary, uint64_t address);
/* The value of a tag of the dynamic segment, or 0. */
uint64_t binary_dynamic_value(const struct binary *binary, uint64_t tag);
/* The table whose address and size in bytes two such tags give; else empty. */
struct span binary_dynamic_table(const struct binary *binary, uint64_t address_tag,
                                 uint64_t size_tag);
/* The contents of a note; else empty. */
struct span binary_note(const struct binary *binary, const char *owner, uint32_t type);
