#include "formats/lookalikes.h"

#include "base/cursor.h"
#include "formats/reader.h"

#define LINES_TO_TRY 200

static bool contains(struct span text, const char *wanted)
{
    return memmem(text.data, text.length, wanted, strlen(wanted)) != NULL;
}

/* Indented frames such as "libc.so.1`read+0x15", one a line, and then their count. */
static bool is_dtrace(struct span bytes)
{
    bool has_frame = false;
    struct span line;
    for (int i = 0; i < LINES_TO_TRY && take_raw_line(&bytes, &line); i++) {
        uint64_t count;
        if (!span_starts_with(line, "  ") || contains(line, ";"))
            has_frame = false;
        else if (has_frame && parse_digits(trim_blanks(line), 10, &count))
            return true;
        else
            has_frame |= contains(line, "`");
    }
    return false;
}

static bool is_legacy_pprof_text(struct span bytes)
{
    static const char *const starts[] = {
        "heap profile: ", "heap_v2/", "--- contention", "--- mutex:", "--- heapz", "--- threadz",
    };
    struct span line = span_of("");
    while (!line.length && take_line(&bytes, &line))
        continue;
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
        if (span_starts_with(line, starts[i]))
            return true;
    }
    return contains(line, " profile: total ") && !contains(line, ";");
}

/* Its first words, of 64 or 32 bits, are 0, 3 and 0. */
static bool is_gperftools_cpu(struct span bytes)
{
    struct cursor wide = cursor_of(bytes);
    struct cursor narrow = wide;
    return bytes.length >= 3 * sizeof(uint64_t) &&
           ((!cursor_u64(&wide) && cursor_u64(&wide) == 3 && !cursor_u64(&wide)) ||
            (!cursor_u32(&narrow) && cursor_u32(&narrow) == 3 && !cursor_u32(&narrow)));
}

const char *describe_lookalike(struct span bytes)
{
    if (is_gperftools_cpu(bytes))
        return "it is a CPU profile of gperftools, which is not read; convert it with "
               "`pprof -proto PROGRAM FILE`";
    if (is_legacy_pprof_text(bytes))
        return "it is pprof's legacy text, which is not read; ask Go for the profile without "
               "debug=1, or convert it with `pprof -proto PROGRAM FILE`";
    if (is_dtrace(bytes))
        return "it is DTrace's output, which is not read; fold it with FlameGraph's "
               "stackcollapse.pl";
    return NULL;
}
