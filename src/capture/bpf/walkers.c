#include "capture/bpf/walkers.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "capture/bpf/footprint.h"

void walkers_deinit(struct walkers *walkers)
{
    for (size_t i = 0; i < WIRE_PROGRAMS; i++) {
        bpf_object__close(walkers->objects[i]);
        bpf_object__close(walkers->wait_objects[i]);
    }
    interner_deinit(&walkers->layouts);
    if (walkers->tables) {
        munmap(walkers->tables, sizeof(*walkers->tables));
        close(walkers->tables_map);
    }
}

static struct error *create_tables(struct walkers *walkers)
{
    struct bpf_map_create_opts options = {.sz = sizeof(options), .map_flags = BPF_F_MMAPABLE};
    CLEANUP(closep)
    int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "tables", sizeof(uint32_t),
                             sizeof(*walkers->tables), 1, &options);
    if (map < 0)
        return error_from_errno(errno, "cannot create the walkers' tables");
    void *tables = mmap(NULL, sizeof(*walkers->tables), PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);
    if (tables == MAP_FAILED)
        return error_from_errno(errno, "cannot map the walkers' tables");
    walkers->tables = tables;
    walkers->tables_map = map;
    map = -1;
    return NULL;
}

/* These return 0, or an error's number negated. */

static int share_maps(const struct walkers *walkers, struct bpf_object *object, int chain)
{
    const struct {
        const char *name;
        int fd;
    } shared[] = {
        {"tables", walkers->tables_map},
        {"programs", chain},
        {"ring", bpf_object__find_map_fd_by_name(walkers->sampler, "ring")},
        {"ticks", bpf_object__find_map_fd_by_name(walkers->sampler, "ticks")},
    };
    int failure = 0;
    for (size_t i = 0; i < ARRAY_SIZE(shared) && !failure; i++)
        failure =
            bpf_map__reuse_fd(bpf_object__find_map_by_name(object, shared[i].name), shared[i].fd);
    return failure;
}

static int install(const struct walkers *walkers, struct bpf_object *object, uint32_t slot,
                   bool for_waits)
{
    int chain =
        bpf_object__find_map_fd_by_name(walkers->sampler, for_waits ? "wait_programs" : "programs");
    struct bpf_program *walk = bpf_object__find_program_by_name(object, "walk");
    if (for_waits)
        bpf_program__set_type(walk, BPF_PROG_TYPE_RAW_TRACEPOINT);
    int failure = share_maps(walkers, object, chain);
    if (!failure)
        failure = bpf_object__load(object);
    if (failure)
        return failure;
    int program = bpf_program__fd(walk);
    return bpf_map_update_elem(chain, &slot, &program, BPF_ANY);
}

static int load(struct walkers *walkers, uint32_t slot, bool for_waits)
{
    size_t size;
    const void *bytes = walkers->types[slot]->bpf_object(&size);
    struct bpf_object *object = bpf_object__open_mem(bytes, size, NULL);
    int failure = object ? install(walkers, object, slot, for_waits) : -errno;
    if (failure)
        bpf_object__close(object);
    else
        (for_waits ? walkers->wait_objects : walkers->objects)[slot] = object;
    walkers->bytes += failure ? 0 : footprint_of(object);
    return failure;
}

static struct error *find_program(struct walkers *walkers, const struct walker_type *type,
                                  uint16_t *found)
{
    uint16_t slot = WIRE_SNAPSHOT_PROGRAM + 1;
    while (slot < WIRE_PROGRAMS - 1 && walkers->types[slot] && walkers->types[slot] != type)
        slot++;
    int failure = -EINVAL;
    if (!walkers->types[slot]) {
        walkers->types[slot] = type;
        failure = walkers->for_waits_too ? load(walkers, slot, true) : 0;
        failure = failure ? failure : load(walkers, slot, false);
    }
    if (walkers->types[slot] != type || !walkers->objects[slot])
        return error_create(ERROR_UNSUPPORTED,
                            "the kernel refused its BPF program (%s); SMOLDER_DEBUG=1 shows why",
                            strerror(-failure));
    *found = slot;
    return NULL;
}

static struct error *find_layout(struct walkers *walkers, struct span layout, uint16_t *found)
{
    uint32_t id;
    if (!interner_find(&walkers->layouts, layout, &id)) {
        if (interner_count(&walkers->layouts) == WIRE_LAYOUTS || layout.length > WIRE_LAYOUT_SIZE)
            return error_create(ERROR_TOO_LARGE, "the limit is %d distinct builds of runtimes",
                                WIRE_LAYOUTS - 1);
        id = interner_add(&walkers->layouts, layout);
        memcpy(walkers->tables->layouts[id], layout.data, layout.length);
    }
    *found = (uint16_t)id;
    return NULL;
}

struct error *walkers_prepare(struct walkers *walkers, const struct walker_setup *setup,
                              struct wire_target *target)
{
    if (!walkers->tables)
        TRY(create_tables(walkers));
    TRY(find_program(walkers, setup->type, &target->program));
    TRY(find_layout(walkers, setup->layout, &target->layout));
    target->bias = setup->bias;
    target->token = setup->token;
    return NULL;
}

struct walker_setup walkers_recall(const struct walkers *walkers, const struct wire_target *target)
{
    if (!target->token)
        return (struct walker_setup){0};
    return (struct walker_setup){walkers->types[target->program],
                                 interner_get(&walkers->layouts, target->layout), target->bias,
                                 target->token};
}

void walkers_set_known(struct walkers *walkers, uint64_t code)
{
    if (!walkers->tables)
        return;
    if (!code) {
        memset(walkers->tables->known, 0, sizeof(walkers->tables->known));
        return;
    }
    /* Code that is pushed out is merely described again. */
    __u64 *pair = &walkers->tables->known[wire_known_slot(code)];
    if (pair[0] == code || pair[1] == code)
        return;
    __atomic_store_n(&pair[1], pair[0], __ATOMIC_RELAXED);
    __atomic_store_n(&pair[0], code, __ATOMIC_RELAXED);
}
