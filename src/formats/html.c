/*
 * A flame graph in one file, which opens offline. The script and style are built from web/; all
 * that is added here is the tree, as JSON in a data block.
 */
#include "formats/format.h"
#include "profile/diff_tree.h"
#include "web/export_files.h"

/* The value of `key` comes next. The JSON writer escapes `<`, so no name can end the block. */
static void begin_page(const struct write_options *options, const char *key, struct strbuf *out)
{
    strbuf_add_text(out, export_before_data);
    struct json_writer json = {out};
    json_begin_object(&json);
    CLEANUP(strbuf_deinit) struct strbuf title = {0};
    strbuf_add_text(&title, options->title ? options->title : "");
    if (options->invert)
        strbuf_add_text(&title, title.length ? " (inverted)" : "Inverted");
    json_add_string(json_key(&json, "title"), strbuf_span(&title));
    json_key(&json, key);
}

static void end_page(struct strbuf *out)
{
    json_end_object(&(struct json_writer){out});
    strbuf_add_text(out, export_after_data);
}

static struct error *html_write(const struct profile *profile, const struct write_options *options,
                                struct strbuf *out)
{
    struct call_tree_options view = {.path = options->path, .invert = options->invert};
    TRY(profile_find_type(profile, options->type, &view.column));
    CLEANUP(call_tree_deinit) struct call_tree tree = {0};
    TRY(call_tree_build(profile, &view, &tree));

    begin_page(options, "tree", out);
    call_tree_write_json(&tree, out);
    end_page(out);
    return NULL;
}

static struct error *html_write_comparison(const struct comparison *comparison,
                                           const struct write_options *options, struct strbuf *out)
{
    struct call_tree_options view = {.path = options->path, .invert = options->invert};
    CLEANUP(diff_tree_deinit) struct diff_tree tree = {0};
    TRY(diff_tree_build(comparison, &view, &tree));
    begin_page(options, "diff", out);
    diff_tree_write_json(&tree, out);
    end_page(out);
    return NULL;
}

const struct format html_format = {
    .name = "html",
    .extensions = {".html", ".htm"},
    .media_type = "text/html; charset=utf-8",
    .write = html_write,
    .write_comparison = html_write_comparison,
};
