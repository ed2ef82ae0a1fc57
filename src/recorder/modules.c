#include "recorder/modules.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/safe_open.h"
#include "capture/procfs.h"
#include "capture/shim/layout.h"
#include "recorder/contexts.h"
#include "runtimes/runtime.h"

/* An idle module holds a descriptor, and perhaps the disk space of a deleted file. */
#define IDLE_TIME (30 * SECOND)
#define IDLE_MODULES 256
#define TRUST_TIME MILLISECOND

static void close_module(struct module *module)
{
    runtime_build_destroy(module->runtime);
    module_destroy(module);
}

void module_cache_deinit(struct module_cache *cache)
{
    map_for_each(entry, &cache->modules)
        close_module(entry->pointer);
    map_deinit(&cache->modules);
}

static void close_idle(struct module_cache *cache, int64_t now, size_t most)
{
    CLEANUP(vector_deinit) u64_vector closed = {0};
    size_t idle = 0;
    map_for_each(entry, &cache->modules) {
        struct module *module = entry->pointer;
        if (module->users || !module->last_used)
            module->last_used = now;
        if (!module->users && (++idle > most || now - module->last_used > IDLE_TIME)) {
            close_module(module);
            vector_push(&closed, entry->key);
        }
    }
    vector_for_each(key, &closed)
        map_remove(&cache->modules, *key);
}

void module_cache_trim(struct module_cache *cache, int64_t now)
{
    close_idle(cache, now, IDLE_MODULES);
}

void module_cache_release_pages(struct module_cache *cache)
{
    map_for_each(entry, &cache->modules)
        binary_release_pages(((struct module *)entry->pointer)->binary);
}

void module_cache_forget(struct module_cache *cache, arena_vector *retired)
{
    close_idle(cache, clock_monotonic(), 0);
    map_for_each(entry, &cache->modules)
        vector_push(retired, module_retire_sites(entry->pointer));
}

struct search {
    struct module_cache *cache;
    const struct code_mapping *code;
    int root; /* where the file's debug files would be */
    bool is_not_elf;
};

static uint64_t key_of(const char *path, const void *identity, size_t size)
{
    uint64_t parts[] = {hash_bytes(path, strlen(path)), hash_bytes(identity, size)};
    return hash_bytes(parts, sizeof(parts));
}

/* A module whose file was overwritten may have users yet, so it moves aside and waits for a trim.
 */
static struct module *find_intact(struct module_cache *cache, uint64_t key)
{
    struct module *module = map_get(&cache->modules, key);
    if (!module || !module->binary)
        return module;
    /* A burst of processes maps the same few libraries again and again. */
    int64_t now = clock_monotonic();
    if (now - module->checked_at < TRUST_TIME)
        return module;
    module->checked_at = now;
    if (binary_is_intact(module->binary))
        return module;
    map_remove(&cache->modules, key);
    map_put(&cache->modules, (uintptr_t)module)->pointer = module;
    return NULL;
}

static struct module *add(struct module_cache *cache, uint64_t key, const char *path,
                          struct binary *binary)
{
    struct module *module = module_create(ARCH_NATIVE, path, binary);
    module->has_shim = binary && binary_section(binary, SHIM_SECTION).bytes.length;
    runtime_recognise(module);
    contexts_recognise(module);
    /* Finding a layout reads much that is not needed again. */
    if (module->runtime)
        binary_release_pages(binary);
    map_put(&cache->modules, key)->pointer = module;
    return module;
}

/* Takes `fd`. NULL unless it is the mapped file, and one that we can read. */
static struct module *try_file(struct search *search, int fd)
{
    const struct code_mapping *code = search->code;
    CLEANUP(closep) int file = fd;
    struct stat status;
    /* Devices cannot be compared: overlayfs and btrfs report another than the mapping's. */
    if (file < 0 || fstat(file, &status) != 0 ||
        (!code->build_id.length && status.st_ino != code->inode))
        return NULL;
    uint64_t inode[] = {status.st_dev, status.st_ino};
    uint64_t inode_key = key_of(code->path, inode, sizeof(inode));
    struct module *module = code->build_id.length ? NULL : find_intact(search->cache, inode_key);
    if (module)
        return module;

    char magic[4] = {0};
    search->is_not_elf =
        pread(file, magic, sizeof(magic), 0) < 0 || memcmp(magic, "\177ELF", 4) != 0;
    CLEANUP(binary_destroyp) struct binary *binary = NULL;
    error_destroy(binary_create(file, code->path, search->root, &binary));
    file = -1;
    if (!binary)
        return NULL;
    struct span id = binary_build_id(binary);
    if (code->build_id.length && !span_equal(id, code->build_id))
        return NULL;
    uint64_t key = id.length ? key_of(code->path, id.data, id.length) : inode_key;
    module = find_intact(search->cache, key);
    return module ? module : add(search->cache, key, code->path, MOVE(binary));
}

/* These links reach the very file, even if it has been deleted or replaced. */
static int open_link(int proc, const char *name)
{
    CLEANUP(closep) int link = openat(proc, name, O_PATH | O_CLOEXEC);
    char path[40];
    snprintf(path, sizeof(path), "self/fd/%d", link);
    struct stat status;
    if (link < 0 || fstat(link, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    return openat(proc, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static struct module *open_module(struct search *search, uint32_t pid, uint32_t parent)
{
    const struct code_mapping *code = search->code;
    int proc = search->cache->proc;
    CLEANUP(closep) int root = procfs_open_root(proc, pid);
    if (root < 0)
        root = procfs_open_root(proc, parent);
    search->root = root;

    char name[80];
    snprintf(name, sizeof(name), "%u/map_files/%" PRIx64 "-%" PRIx64, pid, code->start, code->end);
    struct module *module = try_file(search, open_link(proc, name));
    /* It is the very file, and a JIT compiler maps such a one again and again. */
    if (search->is_not_elf && !code->build_id.length)
        return NULL;
    if (!module && root >= 0)
        module = try_file(search, open_regular_file(root, code->path));
    /* /proc/PID/maps spells a path from our root where it can, as for a process in a chroot. */
    if (!module)
        module = try_file(search, open_regular_file(-1, code->path));
    snprintf(name, sizeof(name), "%u/exe", pid);
    return module ? module : try_file(search, open_link(proc, name));
}

/* Stands for a file that we cannot read, so that its frames at least say where they are. */
static struct module *find_opaque(struct module_cache *cache, const char *path)
{
    uint64_t key = key_of(path, "opaque", strlen("opaque"));
    struct module *module = map_get(&cache->modules, key);
    return module ? module : add(cache, key, path, NULL);
}

static struct module *find_vdso(struct module_cache *cache, const struct code_mapping *code)
{
    /* A 32-bit process has another. */
    if (code->end <= UINT32_MAX)
        return NULL;
    uint64_t key = key_of(code->path, "", 0);
    struct module *module = map_get(&cache->modules, key);
    struct binary *binary = NULL;
    if (!module)
        error_destroy(binary_create_vdso(&binary));
    return module ? module : add(cache, key, code->path, binary);
}

/* Whether the offset lies beyond all that the ELF file loads, as do the assemblies of a bundle. */
static bool is_appended(const struct binary *binary, uint64_t offset)
{
    const Elf64_Phdr *header;
    for (size_t i = 0; (header = binary_program_header(binary, i)); i++) {
        if (offset < header->p_offset || offset - header->p_offset < header->p_filesz)
            return false;
    }
    return true;
}

struct mapping module_cache_map(struct module_cache *cache, uint32_t pid, uint32_t parent,
                                const struct code_mapping *code)
{
    struct mapping mapping = {code->start, code->end};
    if (!*code->path)
        return mapping;
    struct search search = {cache, code};
    struct module *module = NULL;
    if (strcmp(code->path, "[vdso]") == 0) {
        module = find_vdso(cache, code);
    } else {
        if (code->build_id.length)
            module =
                find_intact(cache, key_of(code->path, code->build_id.data, code->build_id.length));
        if (!module)
            module = open_module(&search, pid, parent);
    }
    /* JIT compilers map files too, to see their code both writable and executable. */
    if (!module && !code->build_id.length &&
        (search.is_not_elf || span_starts_with(span_of(code->path), "/memfd:")))
        return mapping;
    if (module && module->binary && is_appended(module->binary, code->offset))
        return mapping;

    uint64_t address = code->offset;
    if (!module || !module->binary ||
        !binary_mapping_address(module->binary, code->offset, code->end - code->start, &address))
        module = find_opaque(cache, code->path);
    mapping.module = module;
    mapping.bias = code->start - address;
    return mapping;
}
