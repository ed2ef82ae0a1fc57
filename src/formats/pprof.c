#include "formats/pprof.h"

const struct format pprof_format = {
    .name = "pprof",
    .extensions = {".pb.gz", ".pprof", ".pprof.gz", ".pb", ".prof", ".pgo"},
    .media_type = "application/octet-stream",
    .is_binary = true,
    .recognise = pprof_recognise,
    .read = pprof_read,
    .write = pprof_write,
};
