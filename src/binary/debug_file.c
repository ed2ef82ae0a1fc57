#include "binary/debug_file.h"

#include <libdeflate.h>
#include <limits.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/safe_open.h"
#include "base/strbuf.h"
#include "binary/debuginfod.h"
#include "binary/inflate.h"

#define DEBUG_FOLDER "/usr/lib/debug"
/* A file that only its checksum can vouch for has to be read whole. */
#define CHECKSUM_SIZE_LIMIT MiB(4096)

/* What proves that a candidate is the file we want. */
struct identity {
    struct span build_id;
    bool has_checksum;
    uint32_t checksum;
};

static uint32_t checksum_of(struct binary *binary)
{
    uint32_t checksum = 0;
    for (struct cursor rest = cursor_of(binary_bytes(binary)); cursor_left(&rest);) {
        struct span part = cursor_bytes(&rest, MIN(cursor_left(&rest), MiB(4)));
        checksum = libdeflate_crc32(checksum, part.data, part.length);
        binary_release_pages(binary);
    }
    return checksum;
}

static bool has_identity(struct binary *candidate, const struct identity *identity)
{
    /* A link may lead back to the stripped file, which has the same build id. */
    if (!binary_find_section(candidate, ".debug_info") &&
        !binary_find_section(candidate, ".debug_str") && !binary_find_section(candidate, ".symtab"))
        return false;
    if (identity->build_id.length && binary_build_id(candidate).length)
        return span_equal(identity->build_id, binary_build_id(candidate));
    return identity->has_checksum && binary_bytes(candidate).length <= CHECKSUM_SIZE_LIMIT &&
           checksum_of(candidate) == identity->checksum;
}

/* Takes `fd`, which may be -1. */
static struct binary *verify(int fd, const char *path, int root, const struct identity *identity)
{
    if (fd < 0)
        return NULL;
    CLEANUP(binary_destroyp) struct binary *candidate = NULL;
    CLEANUP(error_destroyp) struct error *error = binary_create(fd, path, root, &candidate);
    return !error && has_identity(candidate, identity) ? MOVE(candidate) : NULL;
}

PRINTF_LIKE(3, 4)
static struct binary *try_path(int root, const struct identity *identity, const char *format, ...)
{
    CLEANUP(strbuf_deinit) struct strbuf buffer = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&buffer, format, arguments);
    va_end(arguments);

    const char *path = strbuf_text(&buffer);
    struct binary *found = verify(open_regular_file(root, path), path, root, identity);
    if (!found && root >= 0)
        found = verify(open_regular_file(-1, path), path, -1, identity);
    return found;
}

static struct binary *find_by_build_id(int root, struct span build_id)
{
    if (build_id.length < 2 || build_id.length > BUILD_ID_SIZE_LIMIT)
        return NULL;
    CLEANUP(strbuf_deinit) struct strbuf hex = {0};
    for (size_t i = 0; i < build_id.length; i++)
        strbuf_printf(&hex, "%02x", (uint8_t)build_id.data[i]);
    const char *digits = strbuf_text(&hex);
    return try_path(root, &(struct identity){build_id}, DEBUG_FOLDER "/.build-id/%.2s/%s.debug",
                    digits, digits + 2);
}

/* With its final slash, if it has one. */
static char *folder_of(const struct binary *binary)
{
    const char *path = binary_path(binary);
    return xmemdup(path, (size_t)(path_basename(path) - path));
}

static char *read_link_path(struct cursor *link)
{
    struct span path = cursor_string(link);
    return xmemdup(path.data, MIN(path.length, PATH_MAX));
}

static struct binary *find_by_debuglink(struct binary *binary)
{
    struct cursor link = cursor_of(binary_section(binary, ".gnu_debuglink").bytes);
    CLEANUP(freep) char *name = read_link_path(&link);
    cursor_skip(&link, -cursor_offset(&link) & 3);
    struct identity identity = {binary_build_id(binary), true, cursor_u32(&link)};
    if (link.failed)
        return NULL;

    CLEANUP(freep) char *folder = folder_of(binary);
    int root = binary_root(binary);
    struct binary *found = try_path(root, &identity, "%s%s", folder, name);
    if (!found)
        found = try_path(root, &identity, "%s.debug/%s", folder, name);
    if (!found)
        found = try_path(root, &identity, DEBUG_FOLDER "/%s%s", folder, name);
    return found;
}

struct binary *debug_file_find(struct binary *binary)
{
    struct binary *found = find_by_build_id(binary_root(binary), binary_build_id(binary));
    return found ? found : find_by_debuglink(binary);
}

struct binary *debug_file_find_shared(struct binary *binary)
{
    struct cursor link = cursor_of(binary_section(binary, ".gnu_debugaltlink").bytes);
    CLEANUP(freep) char *path = read_link_path(&link);
    struct identity identity = {cursor_bytes(&link, cursor_left(&link))};
    if (!identity.build_id.length)
        return NULL;

    CLEANUP(freep) char *folder = folder_of(binary);
    int root = binary_root(binary);
    struct binary *found = try_path(root, &identity, "%s%s", path[0] == '/' ? "" : folder, path);
    if (!found)
        found = find_by_build_id(root, identity.build_id);
    return found ? found : debug_file_download(identity.build_id);
}

struct binary *debug_file_download(struct span build_id)
{
    CLEANUP(freep) char *path = NULL;
    int fd = debuginfod_fetch(build_id, &path);
    return verify(fd, path, -1, &(struct identity){build_id});
}

struct binary *debug_file_unpack(struct binary *binary)
{
    struct span packed = binary_section(binary, ".gnu_debugdata").bytes;
    if (!packed.length)
        return NULL;
    struct inflated image = inflate_mini_debug_info(packed);
    struct binary *unpacked = NULL;
    error_destroy(binary_create_in_memory(image.data, image.length, "MiniDebugInfo", &unpacked));
    return unpacked;
}
