/*
 * One ELF file that a process has mapped, held open so that it outlives the process and its path.
 *
 * The file may be truncated, malformed or hostile, and may change beneath us: none of that crashes
 * or hangs. Addresses are the file's own virtual addresses, as `readelf` shows them.
 *
 * Every function here is thread-safe. Spans stay valid as long as the binary.
 */
#pragma once

#include "base/error.h"
#include "base/span.h"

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
 * means nothing. Deleting or renaming it does no harm. Costs a system call.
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
