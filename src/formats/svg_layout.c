#include "formats/svg_layout.h"

#include "base/text.h"

/* In pixels. The font is monospaced, so that text can be fitted without measuring it. */
#define WIDTH 1200
#define MARGIN 12
#define GRAPH_WIDTH (WIDTH - 2 * MARGIN)
#define ROW_HEIGHT 18
#define GRAPH_TOP 76
#define CELL_WIDTH 6.7
#define PADDING 3
#define NARROWEST 0.5
#define LINE_CELLS ((size_t)(GRAPH_WIDTH / CELL_WIDTH))
#define REST_FILL 0xe4e0db

/* Scripts from Hangul on are mostly drawn twice as wide. */
static size_t cells_of(uint32_t character)
{
    return character >= 0x1100 && (character < 0x2000 || character >= 0x2e80) ? 2 : 1;
}

static size_t count_cells(struct span text)
{
    size_t cells = 0;
    while (text.length)
        cells += cells_of(utf8_next(&text));
    return cells;
}

/* Appends at most `room` cells of `text`, escaped, with an ellipsis if it is cut. */
static void add_text(struct strbuf *out, struct span text, size_t room)
{
    CLEANUP(strbuf_deinit) struct strbuf printable = {0};
    /* No character is over four bytes, so this is more than can be shown. */
    text_add_printable(&printable, (struct span){text.data, MIN(text.length, 4 * room + 8)});
    text = strbuf_span(&printable);
    bool is_cut = count_cells(text) > room;
    for (size_t used = is_cut; text.length;) {
        uint32_t character = utf8_next(&text);
        used += cells_of(character);
        if (used > room)
            break;
        if (character == '<' || character == '>' || character == '&')
            strbuf_printf(out, "&#%u;", character);
        else /* XML has no place for U+FFFE and U+FFFF. */
            utf8_add(out, (character | 1) == 0xffff ? REPLACEMENT_CHARACTER : character);
    }
    if (is_cut)
        strbuf_add_text(out, "…");
}

static bool is_dark(uint32_t fill)
{
    return 30 * (fill >> 16) + 59 * (fill >> 8 & 0xff) + 11 * (fill & 0xff) < 100 * 120;
}

struct box {
    size_t row;
    double left, width;
};

static void add_label(struct strbuf *out, struct box box, struct span name,
                      const struct svg_paint *paint)
{
    size_t room = (size_t)MAX((box.width - 2 * PADDING) / CELL_WIDTH, 0);
    size_t before = count_cells(span_of(paint->before.text));
    if (room < MAX(before, 3))
        return;
    strbuf_printf(out, "<text x=\"%.1f\" y=\"%zu\"%s>%s", MARGIN + box.left + PADDING,
                  GRAPH_TOP + box.row * ROW_HEIGHT + 12,
                  is_dark(paint->fill) ? " class=\"light\"" : "", paint->before.text);
    add_text(out, name, room - before);
    if (name.length < room && before + count_cells(name) + strlen(paint->after.text) <= room)
        strbuf_add_text(out, paint->after.text);
    strbuf_add_text(out, "</text>");
}

static void add_box(struct strbuf *out, struct box box, struct span name,
                    const struct svg_paint *paint)
{
    strbuf_add_text(out, "<g><title>");
    add_text(out, name, SVG_MAX_NAME);
    for (struct span rest = strbuf_span(&paint->facts), line; span_split(&rest, '\n', &line);) {
        strbuf_add_char(out, '\n');
        add_text(out, line, SVG_MAX_NAME);
    }
    strbuf_printf(out,
                  "</title><rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" rx=\"2\" "
                  "fill=\"#%06x\"/>",
                  MARGIN + box.left, GRAPH_TOP + box.row * ROW_HEIGHT,
                  box.width > 2 ? box.width - 1 : box.width, ROW_HEIGHT - 1, paint->fill);
    add_label(out, box, name, paint);
    strbuf_add_text(out, "</g>\n");
}

/* A frame whose callees are still being placed. */
struct caller {
    double next;  /* where the next callee goes */
    int64_t rest; /* of the callees that are not drawn */
};

struct layout {
    const struct svg_graph *graph;
    struct strbuf body;
    double scale;
    VECTOR(struct caller) callers; /* by row */
    size_t rows;
    int64_t too_small, too_deep; /* the values whose stacks are cut short */
};

static void layout_deinit(struct layout *layout)
{
    strbuf_deinit(&layout->body);
    vector_deinit(&layout->callers);
}

static void place_frame(struct layout *layout, size_t index, const struct call_node *node,
                        struct span name)
{
    struct box box = {layout->callers.count, 0, (double)node->total * layout->scale};
    if (box.row) {
        box.left = vector_last(&layout->callers).next;
        vector_last(&layout->callers).next += box.width;
    }
    struct svg_paint paint = {REST_FILL};
    layout->graph->paint(layout->graph->context, index, &paint);
    add_box(&layout->body, box, name, &paint);
    strbuf_deinit(&paint.facts);
    vector_push(&layout->callers, (struct caller){box.left, node->pruned});
    layout->rows = MAX(layout->rows, box.row + 1);
}

/* Callees that are left out get one box together. Left blank, they would read as self time. */
static void close_callers(struct layout *layout, size_t count)
{
    for (; layout->callers.count > count; layout->callers.count--) {
        struct caller caller = vector_last(&layout->callers);
        struct box box = {layout->callers.count, caller.next, (double)caller.rest * layout->scale};
        bool too_deep = box.row == SVG_MAX_ROWS;
        value_add(too_deep ? &layout->too_deep : &layout->too_small, caller.rest);
        if (box.width < NARROWEST)
            continue;
        add_box(&layout->body, box, span_of(too_deep ? "deeper frames" : "smaller frames"),
                &(struct svg_paint){REST_FILL});
        layout->rows = MAX(layout->rows, box.row + 1);
    }
}

static int compare_descending(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)right, *(const int64_t *)left);
}

/* A frame is drawn if its total is over this, which leaves at most SVG_MAX_FRAMES. */
static int64_t find_cutoff(const struct call_tree *tree, double scale)
{
    int64_t cutoff = (int64_t)(NARROWEST / scale);
    CLEANUP(vector_deinit) i64_vector totals = {0};
    vector_for_each(node, &tree->nodes) {
        if (node->total > cutoff && node->depth + 1 < SVG_MAX_ROWS)
            vector_push(&totals, node->total);
    }
    vector_sort(&totals, compare_descending);
    return totals.count > SVG_MAX_FRAMES ? totals.items[SVG_MAX_FRAMES] : cutoff;
}

static struct span name_of(const struct call_tree *tree, const struct call_node *node)
{
    const struct profile *profile = tree->profile;
    return node->frame ? profile_string(profile, profile_frame(profile, node->frame)->name)
                       : span_of("all");
}

static void lay_out(struct layout *layout)
{
    const struct call_tree *tree = layout->graph->tree;
    layout->scale = GRAPH_WIDTH / (double)tree->top.total;
    int64_t cutoff = find_cutoff(tree, layout->scale);
    place_frame(layout, SVG_ROOT, &tree->top, name_of(tree, &tree->top));
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct call_node *node = &tree->nodes.items[i];
        size_t row = node->depth + 1;
        close_callers(layout, row);
        if (layout->callers.count < row)
            continue;
        if (row == SVG_MAX_ROWS || node->total <= cutoff)
            value_add(&vector_last(&layout->callers).rest, node->total);
        else
            place_frame(layout, i, node, name_of(tree, node));
    }
    close_callers(layout, 0);
}

static void add_line(struct strbuf *out, const char *class, size_t y, struct span text, size_t room)
{
    strbuf_printf(out, "<text class=\"%s\" x=\"%d\" y=\"%zu\">", class, MARGIN, y);
    add_text(out, text, room);
    strbuf_add_text(out, "</text>\n");
}

static void add_note(struct layout *layout, const char *text)
{
    size_t y = GRAPH_TOP + ++layout->rows * ROW_HEIGHT;
    add_line(&layout->body, "note", y, span_of(text), LINE_CELLS);
}

static void note_omission(struct layout *layout, int64_t value, const char *what)
{
    if (!value)
        return;
    double percent = 100 * (double)value / (double)layout->graph->tree->top.total;
    CLEANUP(freep)
    char *text = xasprintf("Left out: %s, beneath %s%.1f%% of the width. The HTML format can zoom "
                           "in on them.",
                           what, percent < 0.1 ? "less than " : "", MAX(percent, 0.1));
    add_note(layout, text);
}

/* Says what the picture would otherwise be mistaken for: the whole graph, callers first. */
static void note_view(struct layout *layout)
{
    const struct call_tree *tree = layout->graph->tree;
    if (tree->is_inverted)
        add_note(layout, "Inverted: beneath each frame are its callers.");
    if (!tree->path.count)
        return;
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    strbuf_add_text(&text, tree->is_merged ? "Zoomed to every call of " : "Zoomed to ");
    for (size_t i = 0; i < tree->path.count && text.length < KiB(4); i++) {
        if (i)
            strbuf_add_text(&text, tree->is_inverted ? " < " : " > ");
        strbuf_add_span(&text, profile_string(tree->profile, tree->path.items[i]));
    }
    add_note(layout, strbuf_text(&text));
}

static void add_legend(struct strbuf *out, const struct svg_key *legend)
{
    double x = MARGIN;
    for (const struct svg_key *key = legend; key->label; key++) {
        strbuf_printf(out,
                      "<rect x=\"%.0f\" y=\"55\" width=\"11\" height=\"11\" rx=\"2\" "
                      "fill=\"#%06x\"/><text class=\"note\" x=\"%.0f\" y=\"64\">%s</text>\n",
                      x, key->fill, x + 15, key->label);
        x += 15 + CELL_WIDTH * (double)(count_cells(span_of(key->label)) + 2);
    }
}

void svg_graph_write(const struct svg_graph *graph, struct strbuf *out)
{
    CLEANUP(layout_deinit) struct layout layout = {graph};
    if (graph->tree->top.total)
        lay_out(&layout);
    else
        add_note(&layout, "No samples");
    note_view(&layout);
    CLEANUP(freep) char *deeper = xasprintf("frames below row %d", SVG_MAX_ROWS);
    note_omission(&layout, layout.too_small, "the smallest frames");
    note_omission(&layout, layout.too_deep, deeper);
    vector_for_each(note, &graph->notes)
        add_note(&layout, *note);

    size_t height = GRAPH_TOP + layout.rows * ROW_HEIGHT + MARGIN;
    strbuf_printf(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
                  "viewBox=\"0 0 %d %zu\" font-size=\"11\" fill=\"#1c1109\" "
                  "font-family=\"Menlo, Consolas, 'DejaVu Sans Mono', monospace\">\n"
                  "<style>.title{font-size:15px;font-weight:bold}.note{fill:#5c564f}"
                  ".light{fill:#fff}g:hover rect{stroke:#1c1109}</style>\n"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
                  WIDTH, height, WIDTH, height);
    add_line(out, "title", 26, span_of(graph->title ? graph->title : "Flame graph"),
             LINE_CELLS * 11 / 15);
    add_line(out, "summary", 45, graph->summary, LINE_CELLS);
    add_legend(out, graph->legend);
    strbuf_add_span(out, strbuf_span(&layout.body));
    strbuf_add_text(out, "</svg>\n");
}
