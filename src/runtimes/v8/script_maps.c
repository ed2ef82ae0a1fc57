#include "runtimes/v8/script_maps.h"

#include <unistd.h>

#include "base/file.h"
#include "base/remarks.h"
#include "base/safe_open.h"
#include "binary/allowance.h"
#include "capture/procfs.h"

#define MAPS_SIZE MiB(64)
#define LONGEST_SCRIPT MiB(256)

/* Each worker of a cluster has its own copy, so the allowance is for all processes together. */
static _Atomic size_t total_size;

void script_maps_clear(struct script_maps *maps)
{
    map_for_each(entry, &maps->maps)
        source_map_destroy(entry->pointer);
    map_deinit(&maps->maps);
    total_size -= maps->size;
    maps->size = 0;
}

static uint64_t fingerprint_of(int root, const char *path)
{
    CLEANUP(closep) int file = open_regular_file(root, path);
    uint64_t fingerprint = 0;
    uint8_t bytes[16384];
    ssize_t count;
    for (size_t size = 0; size < LONGEST_SCRIPT && (count = read(file, bytes, sizeof(bytes))) > 0;
         size += (size_t)count) {
        for (ssize_t i = 0; i < count; i++)
            fingerprint = script_fingerprint(fingerprint, bytes[i]);
    }
    return fingerprint;
}

static struct error *open_map(struct script_maps *maps, const struct runtime_process *process,
                              const char *path, uint64_t fingerprint, struct source_map **found)
{
    CLEANUP(closep) int root = procfs_open_root(process->proc, process->pid);
    CLEANUP(source_map_destroyp) struct source_map *map = NULL;
    if (root >= 0)
        TRY(source_map_open(root, path, &map));
    if (!map)
        return NULL;
    if (fingerprint_of(root, path) != fingerprint)
        return error_create(ERROR_INPUT, "a script has changed since process %u loaded it",
                            process->pid);
    if (maps->size + source_map_size(map) > MAPS_SIZE)
        return error_create(ERROR_TOO_LARGE, "the source maps of process %u take over %u MiB",
                            process->pid, (unsigned)(MAPS_SIZE >> 20));
    if (total_size + source_map_size(map) > allowance_get())
        return error_create(ERROR_TOO_LARGE, "source maps take over a quarter of --max-memory");
    total_size += source_map_size(map);
    maps->size += source_map_size(map);
    *found = MOVE(map);
    return NULL;
}

const struct source_map *script_maps_find(struct script_maps *maps,
                                          const struct runtime_process *process, const char *path,
                                          uint64_t fingerprint)
{
    uint64_t key = hash_bytes(path, strlen(path)) ^ fingerprint;
    const struct map_entry *known = map_find(&maps->maps, key);
    if (known)
        return known->pointer;
    struct source_map *map = NULL;
    CLEANUP(error_destroyp) struct error *error = open_map(maps, process, path, fingerprint, &map);
    if (error && !maps->has_warned)
        remark("%s; %s is shown with its own lines", error->message, path);
    maps->has_warned |= error != NULL;
    return map_put(&maps->maps, key)->pointer = map;
}
