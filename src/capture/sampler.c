#include "capture/sampler.h"

/* The best first. */
static const struct sampler_type *const types[] = {&bpf_sampler_type};

struct error *sampler_create(const char *name, const struct sampler_options *options,
                             struct sampler **sampler)
{
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        if (strcmp(name, "auto") == 0 || strcmp(name, types[i]->name) == 0)
            return types[i]->create(options, sampler);
    }
    if (strcmp(name, "ptrace") == 0)
        return error_create(ERROR_UNSUPPORTED, "this version has no ptrace sampler; use bpf");
    return error_create(ERROR_USAGE, "unknown sampler \"%s\"; use auto or bpf", name);
}
