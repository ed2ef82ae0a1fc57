/* The user-space half of cgroups.bpf.h, and of the table of ignored tasks in targets.bpf.h. */
#pragma once

#include "capture/sampler.h"

struct sampler_bpf;

/* Before the program is loaded. */
void cgroups_configure(struct sampler_bpf *program, const struct sampler_options *options);
/* These are as in struct sampler_type. */
bool cgroups_describe(struct sampler_bpf *program, uint64_t key, struct strbuf *lines);
void cgroups_ignore(struct sampler_bpf *program, const struct ignored_tasks *tasks);
