#include "analysis/sandwich.h"

#include "analysis/tree.h"
#include "analysis/tree_text.h"

#define DEFAULT_LINES 20
#define DEFAULT_NODES 2048

struct sandwich {
    struct subject subject;
    struct call_tree callers;
    struct call_tree callees;
};

static void sandwich_deinit(struct sandwich *sandwich)
{
    call_tree_deinit(&sandwich->callers);
    call_tree_deinit(&sandwich->callees);
}

static void write_text(const struct sandwich *sandwich, enum rendering rendering,
                       struct strbuf *out)
{
    struct table table = {out, rendering, sandwich->callers.measure, sandwich->callers.total};
    tree_text_fit(&sandwich->callers, &table);
    tree_text_fit(&sandwich->callees, &table);
    subject_add_text(&sandwich->subject, &table);
    strbuf_add_char(out, '\n');
    tree_text_add(&sandwich->callers, "callers", &table);
    strbuf_add_char(out, '\n');
    tree_text_add(&sandwich->callees, "callees", &table);
}

static void write_json(const struct sandwich *sandwich, struct strbuf *out)
{
    struct json_writer json = {out};
    json_begin_object(&json);
    subject_add_json(&sandwich->subject, &sandwich->callers.measure, sandwich->callers.total,
                     &json);
    call_tree_add_json(&sandwich->callers, json_key(&json, "callers"));
    call_tree_add_json(&sandwich->callees, json_key(&json, "callees"));
    json_end_object(&json);
}

static struct error *check(const struct analysis_request *request)
{
    TRY(subject_check(request));
    return tree_read_options(request, &(struct call_tree_options){0});
}

static struct error *run(const struct analysis_request *request, const struct profile *profile,
                         size_t column, struct strbuf *out)
{
    CLEANUP(sandwich_deinit) struct sandwich sandwich = {0};
    TRY(subject_find(request, profile, column, &sandwich.subject));
    bool as_text = request->rendering != RENDER_JSON;
    struct call_tree_options options = {
        .column = column,
        .function = sandwich.subject.name_id,
        .limit = as_text ? DEFAULT_LINES : DEFAULT_NODES,
        .fold_recursion = true,
    };
    TRY(tree_read_options(request, &options));
    TRY(call_tree_build(profile, &options, &sandwich.callees));
    options.invert = true;
    TRY(call_tree_build(profile, &options, &sandwich.callers));
    if (as_text)
        write_text(&sandwich, request->rendering, out);
    else
        write_json(&sandwich, out);
    return NULL;
}

const struct analysis sandwich_analysis = {
    .name = "sandwich",
    .parameters = (const struct parameter[]){SANDWICH_PARAMETERS(PARAMETER){0}},
    .check = check,
    .run = run,
};
