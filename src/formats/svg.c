/* Flame graphs that need no script: what their frames say, and their colours. */
#include <math.h>

#include "formats/format.h"
#include "formats/svg_layout.h"
#include "profile/diff_tree.h"
#include "profile/plumbing.h"

static uint32_t blend(uint32_t from, uint32_t to, double share)
{
    uint32_t colour = 0;
    for (int shift = 0; shift < 24; shift += 8) {
        double channel = (from >> shift & 0xff) * (1 - share) + (to >> shift & 0xff) * share;
        colour |= (uint32_t)lround(channel) << shift;
    }
    return colour;
}

enum family {
    PYTHON,
    RUBY,
    PHP,
    JAVASCRIPT,
    JAVA,
    DOTNET,
    JIT,
    PROGRAM,
    LIBRARY,
    KERNEL,
    COLLECTOR,
    WAITING,
    REGION,
    MARKER,
    FAMILY_COUNT
};

/* The light theme of web/src/flame/colors.ts, which says how they were chosen. */
static const struct svg_key families[FAMILY_COUNT] = {
    [PYTHON] = {0x80d3fb, "Python"},
    [RUBY] = {0xffaacc, "Ruby"},
    [PHP] = {0xabb5ff, "PHP"},
    [JAVASCRIPT] = {0xa3d1ab, "JavaScript"},
    [JAVA] = {0x62d4c7, "Java"},
    [DOTNET] = {0xd2afdf, ".NET"},
    [JIT] = {0x8cbecb, "Other JIT"},
    [PROGRAM] = {0xf09163, "Program"},
    [LIBRARY] = {0xf5d983, "Library"},
    [KERNEL] = {0x8092c6, "Kernel"},
    [COLLECTOR] = {0x1f6c58, "Garbage collection"},
    [WAITING] = {0x884400, "Waiting"},
    [REGION] = {0xeeffdd, "Region or marker"},
    [MARKER] = {0x592578, "Cut, lost or unnamed"},
};

static enum family family_of(const struct profile *profile, const struct frame *frame)
{
    static const enum family of_kind[FRAME_KIND_COUNT] = {
        [FRAME_KERNEL] = KERNEL,         [FRAME_JIT] = JIT,   [FRAME_MARKER] = MARKER,
        [FRAME_PYTHON] = PYTHON,         [FRAME_RUBY] = RUBY, [FRAME_PHP] = PHP,
        [FRAME_JAVASCRIPT] = JAVASCRIPT, [FRAME_JAVA] = JAVA, [FRAME_DOTNET] = DOTNET,
    };
    struct span name = profile_string(profile, frame->name);
    if (is_collector_name(name))
        return COLLECTOR;
    if (wait_reason_parse(name, &(enum wait_reason){0}))
        return WAITING;
    if (frame->kind == FRAME_MARKER && !span_starts_with(name, "["))
        return REGION;
    if (frame->kind != FRAME_UNKNOWN && frame->kind != FRAME_NATIVE)
        return of_kind[frame->kind];
    return module_is_library(profile_string(profile, frame->module)) ? LIBRARY : PROGRAM;
}

/* From 0 to 1, and always the same for a name, so that neighbours differ and runs do not. */
static double shade_of(struct span name)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < MIN(name.length, SVG_MAX_NAME); i++)
        sum = sum * 31 + (uint8_t)name.data[i];
    return sum % 5 / 4.0;
}

static void add_amount(const struct call_tree *tree, const char *label, int64_t value,
                       struct strbuf *out)
{
    strbuf_printf(out, "%s %s (%.1f%%)\n", label, measure_format(&tree->measure, value).text,
                  100 * (double)value / (double)tree->total);
}

static void paint_profile(const void *context, size_t index, struct svg_paint *paint)
{
    const struct call_tree *tree = context;
    const struct call_node *node = index == SVG_ROOT ? &tree->top : &tree->nodes.items[index];
    add_amount(tree, "total", node->total, &paint->facts);
    if (!tree->is_inverted)
        add_amount(tree, "self", node->self, &paint->facts);
    if (!node->frame)
        return;
    const struct frame *frame = profile_frame(tree->profile, node->frame);
    struct span module = profile_string(tree->profile, frame->module);
    strbuf_add(&paint->facts, module.data, MIN(module.length, KiB(4)));
    paint->fill = blend(families[family_of(tree->profile, frame)].fill, 0xffffff,
                        0.1 * shade_of(profile_string(tree->profile, frame->name)));
}

/* "Waiting: lock 61.0%, disk 2.5%. Garbage collection: 4.1%.", or nothing. */
static void describe_pauses(const struct call_tree *tree, struct strbuf *out)
{
    struct pauses pauses = pauses_of(tree->profile, tree->column);
    enum wait_reason order[WAIT_REASON_COUNT];
    size_t count = wait_totals_rank(&pauses.waits, order);
    for (size_t i = 0; i < count; i++) {
        strbuf_add_text(out, i ? ", " : "Waiting: ");
        strbuf_add_span(out, wait_reason_name(order[i]));
        strbuf_printf(out, " %.1f%%%s",
                      100 * (double)pauses.waits.of[order[i]] / (double)tree->total,
                      i + 1 == count ? ". " : "");
    }
    if (pauses.collecting)
        strbuf_printf(out, "Garbage collection: %.1f%%.",
                      100 * (double)pauses.collecting / (double)tree->total);
}

static struct error *svg_write(const struct profile *profile, const struct write_options *options,
                               struct strbuf *out)
{
    struct call_tree_options view = {.path = options->path, .invert = options->invert};
    TRY(profile_find_type(profile, options->type, &view.column));
    for (size_t i = 0; i < profile->samples.count; i++) {
        if (profile_values(profile, i)[view.column] < 0)
            return error_create(ERROR_INPUT, "a flame graph cannot show negative values, which "
                                             "this profile has; use top, or diff on its two sides");
    }
    CLEANUP(call_tree_deinit) struct call_tree tree = {0};
    TRY(call_tree_build(profile, &view, &tree));

    bool present[FAMILY_COUNT] = {0};
    if (tree.top.frame)
        present[family_of(profile, profile_frame(profile, tree.top.frame))] = true;
    vector_for_each(node, &tree.nodes)
        present[family_of(profile, profile_frame(profile, node->frame))] = true;
    struct svg_key legend[FAMILY_COUNT + 1] = {0};
    for (size_t family = 0, count = 0; family < FAMILY_COUNT; family++) {
        if (present[family])
            legend[count++] = families[family];
    }
    CLEANUP(strbuf_deinit) struct strbuf summary = {0};
    strbuf_add_span(&summary, tree.measure.type);
    strbuf_add_text(&summary, ": ");
    if (tree.path.count)
        strbuf_printf(&summary, "%s of ", measure_format(&tree.measure, tree.top.total).text);
    strbuf_printf(&summary, "%s in total", measure_format(&tree.measure, tree.total).text);
    CLEANUP(strbuf_deinit) struct strbuf pauses = {0};
    describe_pauses(&tree, &pauses);
    text_vector notes = {(const char *[]){pauses.data}, pauses.length > 0};
    svg_graph_write(&(struct svg_graph){&tree, options->title, strbuf_span(&summary), legend, notes,
                                        .paint = paint_profile, .context = &tree},
                    out);
    return NULL;
}

/* Red against blue survives colour blindness; the marks in the labels survive grey paper too. */
#define APPEARED 0xa5141f
#define GREW 0xf4735c
#define SAME 0xe9e7e4
#define SHRANK 0x5fa4e0
#define VANISHED 0x1b5398

static const struct svg_key changes_legend[] = {
    {APPEARED, "▲ Only in NEW"},     {GREW, "▲ Grew"},
    {SAME, "Same, or within noise"}, {SHRANK, "▼ Shrank"},
    {VANISHED, "▼ Only in BASE"},    {0},
};

/* web/src/flame/colors.ts has the same rule. */
static uint32_t colour_of_change(struct pair total, bool is_noise)
{
    double growth = pair_growth(total);
    double larger = fmax(total.of[SIDE_BASE], total.of[SIDE_NEW]);
    if (!is_noise && fmin(total.of[SIDE_BASE], total.of[SIDE_NEW]) <= 0)
        return growth > 0 ? APPEARED : VANISHED;
    /* Doubling, or halving, takes the full colour. */
    double strength = fmin(1, 2 * fabs(growth) / larger);
    return blend(SAME, growth > 0 ? GREW : SHRANK,
                 is_noise ? 0.2 * strength : 0.3 + 0.7 * strength);
}

static void add_change(const struct comparison *comparison, const char *label, struct pair part,
                       struct strbuf *out)
{
    strbuf_printf(out, "%s %s → %s: %s (%s of all)\n", label,
                  comparison_format(comparison, part.of[SIDE_BASE]).text,
                  comparison_format(comparison, part.of[SIDE_NEW]).text,
                  comparison_format_change(comparison, pair_growth(part)).text,
                  format_change_share(pair_growth(part), comparison->total[0].of[SIDE_BASE]).text);
}

static void paint_change(const void *context, size_t index, struct svg_paint *paint)
{
    const struct diff_tree *tree = context;
    const struct comparison *comparison = tree->comparison;
    const struct diff_node *node = index == SVG_ROOT ? &tree->top : &tree->nodes.items[index];
    struct pair total = node->total;
    bool is_noise = noise_explains(&comparison->noise, total);
    add_change(comparison, "total", total, &paint->facts);
    if (!tree->widths.is_inverted)
        add_change(comparison, "self", node->self, &paint->facts);
    paint->fill = colour_of_change(total, is_noise);
    if (is_noise) {
        if (comparison_value(comparison, pair_growth(total)))
            strbuf_add_text(&paint->facts, "within noise");
        return;
    }
    snprintf(paint->before.text, sizeof(paint->before.text), "%s ",
             pair_growth(total) > 0 ? "▲" : "▼");
    snprintf(paint->after.text, sizeof(paint->after.text), " %.46s",
             comparison_format_change(comparison, pair_growth(total)).text);
}

static struct error *svg_write_comparison(const struct comparison *comparison,
                                          const struct write_options *options, struct strbuf *out)
{
    struct call_tree_options view = {.path = options->path, .invert = options->invert};
    CLEANUP(diff_tree_deinit) struct diff_tree tree = {0};
    TRY(diff_tree_build(comparison, &view, &tree));
    CLEANUP(strbuf_deinit) struct strbuf summary = {0};
    comparison_describe(comparison, &summary);
    strbuf_add_text(&summary, ". A frame is as wide as both sides together.");
    CLEANUP(vector_deinit) text_vector notes = {0};
    vector_for_each(note, &comparison->notes)
        vector_push(&notes, profile_text(&comparison->profile, *note));
    svg_graph_write(&(struct svg_graph){&tree.widths, options->title, strbuf_span(&summary),
                                        changes_legend, notes, paint_change, &tree},
                    out);
    return NULL;
}

const struct format svg_format = {
    .name = "svg",
    .extensions = {".svg"},
    .media_type = "image/svg+xml",
    .write = svg_write,
    .write_comparison = svg_write_comparison,
};
