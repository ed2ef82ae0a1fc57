#include "capture/sampler.h"

#include "base/clock.h"
#include "base/log.h"

static struct error *create_best(const struct sampler_options *options, struct sampler **sampler)
{
    CLEANUP(error_destroyp) struct error *bpf = bpf_sampler_type.create(options, sampler);
    if (!bpf)
        return NULL;
    if (options->events && options->events->count && bpf->kind != ERROR_PERMISSION)
        return MOVE(bpf);
    /* To stop a whole machine's programs is not something to fall into. */
    if (options->everything)
        return error_create(bpf->kind,
                            "%s. Or give a command, or --sampler ptrace for all of this user's "
                            "processes",
                            bpf->message);
    CLEANUP(error_destroyp) struct error *ptrace = ptrace_sampler_type.create(options, sampler);
    if (ptrace)
        return error_create(bpf->kind, "%s. Nor will ptrace do: %s", bpf->message, ptrace->message);
    log_message("sampling with ptrace, since %s",
                bpf->kind == ERROR_PERMISSION ? "BPF is not allowed" : bpf->message);
    return NULL;
}

struct error *sampler_create(const char *name, const struct sampler_options *options,
                             struct sampler **sampler)
{
    static const struct sampler_type *const types[] = {&bpf_sampler_type, &ptrace_sampler_type};
    if (strcmp(name, "auto") == 0)
        return create_best(options, sampler);
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        if (strcmp(name, types[i]->name) == 0)
            return types[i]->create(options, sampler);
    }
    return error_create(ERROR_USAGE, "unknown sampler \"%s\"; use auto, bpf or ptrace", name);
}

void sampler_sink_tell(const struct sampler_sink *sink, enum process_event_kind kind, uint32_t pid)
{
    sink->event(sink->context, &(struct process_event){kind, clock_monotonic(), pid});
}
