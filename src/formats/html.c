/*
 * A flame graph in one file, which opens offline. The script and style are built from web/; all
 * that is added here is the tree, as JSON in a data block.
 */
#include "formats/format.h"
#include "profile/call_tree.h"
#include "web/export_files.h"

static struct error *html_write(const struct profile *profile, const struct write_options *options,
                                struct strbuf *out)
{
    struct call_tree_options whole = {0};
    TRY(profile_find_type(profile, options->type, &whole.column));
    CLEANUP(call_tree_deinit) struct call_tree tree = {0};
    TRY(call_tree_build(profile, &whole, &tree));

    /* The JSON writer escapes `<`, so no name can end the block. */
    strbuf_add_text(out, export_before_data);
    struct json_writer json = {out};
    json_begin_object(&json);
    json_add_text(json_key(&json, "title"), options->title ? options->title : "");
    json_key(&json, "tree");
    call_tree_write_json(&tree, out);
    json_end_object(&json);
    strbuf_add_text(out, export_after_data);
    return NULL;
}

const struct format html_format = {
    .name = "html",
    .extensions = {".html", ".htm"},
    .media_type = "text/html; charset=utf-8",
    .write = html_write,
};
