#include "cli/discovery_options.h"

#define FIELD(name) offsetof(struct discovery_options, name)

const struct option_spec discovery_flags[] = {
    {"cgroup", 0, OPTION_TEXT, FIELD(cgroup), "PATH", NULL,
     "Profile only this cgroup, and those beneath it"},
    {"include", 0, OPTION_LIST, FIELD(includes), "SELECTOR", NULL,
     "Profile only what matches one of these"},
    {"exclude", 0, OPTION_LIST, FIELD(excludes), "SELECTOR", NULL,
     "Leave out what matches one of these"},
    {"node-name", 0, OPTION_TEXT, FIELD(kubernetes.node), "NAME", NULL,
     "Name services after this Kubernetes node's pods"},
    {"kubernetes-api", 0, OPTION_TEXT, FIELD(kubernetes.api), "URL", NULL,
     "The API server, if not the cluster's own"},
    {"kubernetes-credentials", 0, OPTION_TEXT, FIELD(kubernetes.credentials), "DIR", NULL,
     "Holds token and ca.crt, if not the pod's own"},
    {0},
};
