#include "capture/bpf/cgroups.h"

#include <bpf/bpf.h>

#include "capture/bpf/wire.h"
#include "sampler.skel.h"

void cgroups_configure(struct sampler_bpf *program, const struct sampler_options *options)
{
    program->rodata->tell_cgroups = options->tell_cgroups;
    program->rodata->wanted_hierarchy = options->cgroup.hierarchy;
    program->rodata->wanted_cgroup = options->cgroup.id;
    program->rodata->may_ignore = options->may_ignore;
    if (!options->tell_cgroups)
        bpf_map__set_max_entries(program->maps.cgroup_paths, 1);
    if (!options->may_ignore)
        bpf_map__set_max_entries(program->maps.ignored, 1);
}

static void add_reversed(struct strbuf *lines, struct span names)
{
    strbuf_add_text(lines, "-::");
    while (names.length) {
        const char *slash = memrchr(names.data, '/', names.length);
        size_t start = slash ? (size_t)(slash - names.data) + 1 : 0;
        strbuf_add_char(lines, '/');
        strbuf_add(lines, names.data + start, names.length - start);
        names.length = slash ? start - 1 : 0;
    }
    strbuf_add_char(lines, '\n');
}

bool cgroups_describe(struct sampler_bpf *program, uint64_t key, struct strbuf *lines)
{
    struct bpf_test_run_opts run = {.sz = sizeof(run)};
    if (!key && bpf_prog_test_run_opts(bpf_program__fd(program->progs.describe_caller), &run))
        return false;
    struct wire_cgroups found;
    if (bpf_map_lookup_elem(bpf_map__fd(program->maps.cgroup_paths), &key, &found) ||
        !found.is_whole)
        return false;
    struct span rest = {found.names, MIN(found.length, sizeof(found.names))};
    for (struct span names; span_split(&rest, '\n', &names);)
        add_reversed(lines, names);
    return true;
}

void cgroups_ignore(struct sampler_bpf *program, const struct ignored_tasks *tasks)
{
    int map = bpf_map__fd(program->maps.ignored);
    uint64_t key;
    if (tasks) {
        key = tasks->pid ? tasks->pid : tasks->cgroups;
        bpf_map_update_elem(map, &key, &(struct wire_ignored){tasks->image, tasks->cgroups},
                            BPF_ANY);
        return;
    }
    for (int i = 0; i < 2 * WIRE_IGNORED && !bpf_map_get_next_key(map, NULL, &key); i++)
        bpf_map_delete_elem(map, &key);
}
