#include "binary/perf_map.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "binary/allowance.h"
#include "binary/line_reader.h"
#include "binary/range_index.h"
#include "binary/symbol_name.h"

#define FILE_SIZE_LIMIT MIN(MiB(256), allowance_get() / 2)
/* A file's time lags the clock by up to a tick of the scheduler. */
#define FILE_TIME_LAG (10 * MILLISECOND)

struct perf_map {
    struct line_reader reader;
    struct interner strings;
    text_vector names; /* one for each line; a range's value is an index here */
    /* Each update sorts only `recent`, which joins `settled` once it is a fair share of it. */
    struct range_index settled, recent;
    size_t first_fresh; /* of the lines that the last update read */
    int64_t written;    /* the last of those; since the epoch */
};

struct perf_map *perf_map_create(int fd)
{
    struct perf_map *map = xcalloc(1, sizeof(*map));
    map->reader = (struct line_reader){fd, FILE_SIZE_LIMIT};
    return map;
}

static void forget_lines(struct perf_map *map)
{
    map->reader = (struct line_reader){map->reader.fd, FILE_SIZE_LIMIT};
    vector_deinit(&map->names);
    range_index_deinit(&map->settled);
    range_index_deinit(&map->recent);
}

void perf_map_destroy(struct perf_map *map)
{
    if (!map)
        return;
    forget_lines(map);
    interner_deinit(&map->strings);
    close(map->reader.fd);
    free(map);
}

/* "START SIZE NAME" */
static void parse_line(void *context, struct span line)
{
    struct perf_map *map = context;
    uint64_t start;
    uint64_t size;
    if (!line_take_hex(&line, &start) || !line_take_hex(&line, &size) || !line.length ||
        !line.data[0] || map->names.count == RANGE_LIMIT)
        return;
    range_index_add(&map->recent, start, start + size, (uint32_t)map->names.count);
    vector_push(&map->names, name_keep(&map->strings, line));
}

struct error *perf_map_update(struct perf_map *map)
{
    struct stat status;
    if (fstat(map->reader.fd, &status) < 0)
        return error_from_errno(errno, "cannot examine the perf map");
    /* Some runtimes write the whole file anew on request. */
    if ((uint64_t)status.st_size < map->reader.offset)
        forget_lines(map);

    size_t known = map->names.count;
    struct error *error = line_reader_read(&map->reader, parse_line, map);
    map->first_fresh = known;
    if (map->names.count > known && fstat(map->reader.fd, &status) == 0)
        map->written =
            MIN(MAX(status.st_mtim.tv_sec, 0), UINT32_MAX) * SECOND + status.st_mtim.tv_nsec;
    if (map->recent.ranges.count > map->settled.ranges.count / 8) {
        vector_append(&map->settled.ranges, map->recent.ranges.items, map->recent.ranges.count);
        range_index_deinit(&map->recent);
        range_index_sort(&map->settled);
    } else if (map->names.count > known) {
        range_index_sort(&map->recent);
    }
    if (!error && map->names.count == RANGE_LIMIT)
        error = error_create(ERROR_TOO_LARGE, "only the first %u lines are read", RANGE_LIMIT);
    return error_wrap(error, "the perf map");
}

static const struct range *find_latest(const struct range_index *index, uint64_t address)
{
    const struct range *latest = range_index_find(index, address);
    for (const struct range *range = latest; range;
         range = range_index_find_next(index, range, address)) {
        if (range->value > latest->value)
            latest = range;
    }
    return latest;
}

static const struct range *find_line(const struct perf_map *map, uint64_t address)
{
    const struct range *range = find_latest(&map->recent, address);
    return range ? range : find_latest(&map->settled, address);
}

const char *perf_map_find(const struct perf_map *map, uint64_t address)
{
    const struct range *range = find_line(map, address);
    return range ? map->names.items[range->value] : NULL;
}

static bool has_other_name(const struct perf_map *map, const struct range_index *index,
                           uint64_t address, const char *name)
{
    for (const struct range *range = range_index_find(index, address); range;
         range = range_index_find_next(index, range, address)) {
        if (strcmp(map->names.items[range->value], name) != 0)
            return true;
    }
    return false;
}

bool perf_map_may_be_newer(const struct perf_map *map, uint64_t address, int64_t time)
{
    const struct range *range =
        time < map->written + FILE_TIME_LAG ? find_line(map, address) : NULL;
    if (!range || range->value < map->first_fresh)
        return false;
    const char *name = map->names.items[range->value];
    return has_other_name(map, &map->recent, address, name) ||
           has_other_name(map, &map->settled, address, name);
}
