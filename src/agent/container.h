/* What the container runtimes' own files say of a container. No runtime's socket is used. */
#pragma once

#include "base/strbuf.h"

/* Both labels and facts (recorder/judge.h). */
#define LABEL_CONTAINER "container"
#define LABEL_POD "pod"
#define LABEL_NAMESPACE "namespace"
#define FACT_IMAGE_TAG "image_tag"

/* Appends those that it finds. `root` is the host's root folder, and `id` is all of it. */
void container_describe(int root, const char *id, struct strbuf *facts);
/* Empty if it has none, or only "latest". */
struct span image_tag(struct span image);
