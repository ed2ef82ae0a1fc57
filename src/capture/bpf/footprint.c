#include "capture/bpf/footprint.h"

#include <bpf/libbpf.h>
#include <fcntl.h>

#include "base/file.h"

static size_t locked_bytes(int fd)
{
    static const char key[] = "memlock:";
    char path[48];
    snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
    CLEANUP(strbuf_deinit) struct strbuf info = {0};
    error_destroy(file_read_at(AT_FDCWD, path, KiB(4), &info));
    const char *found = strstr(strbuf_text(&info), key);
    return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

size_t footprint_of(const struct bpf_object *object)
{
    size_t bytes = 0;
    for (struct bpf_map *map = NULL; (map = bpf_object__next_map(object, map));) {
        if (bpf_map__type(map) != BPF_MAP_TYPE_RINGBUF &&
            !(bpf_map__map_flags(map) & BPF_F_MMAPABLE))
            bytes += locked_bytes(bpf_map__fd(map));
    }
    for (struct bpf_program *program = NULL; (program = bpf_object__next_program(object, program));)
        bytes += locked_bytes(bpf_program__fd(program));
    return bytes;
}
