/* The querier's messages, and which method takes and gives which. */
#include "server/querier.h"

#include "server/querier_call.h"
#include "server/rpc.h"

static const struct pb_member formats[] = {
    {"PROFILE_FORMAT_FLAMEGRAPH", CALL_FORMAT_FLAME_GRAPH},
    {"PROFILE_FORMAT_UNSPECIFIED", 0},
    {"PROFILE_FORMAT_TREE", 2},
    {"PROFILE_FORMAT_DOT", 3},
    {"PROFILE_FORMAT_PPROF", CALL_FORMAT_PPROF},
    {0},
};

static const struct pb_member aggregations[] = {
    {"TIME_SERIES_AGGREGATION_TYPE_SUM", 0},
    {"TIME_SERIES_AGGREGATION_TYPE_AVERAGE", CALL_AGGREGATION_AVERAGE},
    {0},
};

static const struct pb_member call_site[] = {{"name", 1, AS_STRING}, {0}};

static const struct pb_member stack_selector[] = {
    {"call_site", 1, AS_MESSAGE, call_site},
    {"go_pgo", 2, AS_MESSAGE, rpc_empty},
    {0},
};

static const struct pb_member types_request[] = {
    {"start", 1, AS_VARINT},
    {"end", 2, AS_VARINT},
    {0},
};

static const struct pb_member names_request[] = {
    {"matchers", 1, AS_STRING},
    {"start", 2, AS_VARINT},
    {"end", 3, AS_VARINT},
    {0},
};

static const struct pb_member values_request[] = {
    {"name", 1, AS_STRING},
    {"matchers", 2, AS_STRING},
    {"start", 3, AS_VARINT},
    {"end", 4, AS_VARINT},
    {0},
};

static const struct pb_member series_request[] = {
    {"matchers", 1, AS_STRING},
    {"label_names", 2, AS_STRING},
    {"start", 3, AS_VARINT},
    {"end", 4, AS_VARINT},
    {0},
};

static const struct pb_member points_request[] = {
    {"profile_typeID", 1, AS_STRING},
    {"label_selector", 2, AS_STRING},
    {"start", 3, AS_VARINT},
    {"end", 4, AS_VARINT},
    {"group_by", 5, AS_STRING},
    {"step", 6, AS_DOUBLE},
    {"aggregation", 7, AS_ENUM, aggregations},
    {"stack_trace_selector", 8, AS_MESSAGE, stack_selector},
    {"limit", 9, AS_VARINT},
    {0},
};

static const struct pb_member stacks_request[] = {
    {"profile_typeID", 1, AS_STRING},
    {"label_selector", 2, AS_STRING},
    {"start", 3, AS_VARINT},
    {"end", 4, AS_VARINT},
    {"max_nodes", 5, AS_VARINT},
    {"format", 6, AS_ENUM, formats},
    {"stack_trace_selector", 7, AS_MESSAGE, stack_selector},
    {"profile_id_selector", 8, AS_STRING},
    {"trace_id_selector", 10, AS_STRING},
    {"span_selector", 11, AS_STRING},
    {0},
};

static const struct pb_member spans_request[] = {
    {"profile_typeID", 1, AS_STRING},
    {"label_selector", 2, AS_STRING},
    {"span_selector", 3, AS_STRING},
    {"start", 4, AS_VARINT},
    {"end", 5, AS_VARINT},
    {"max_nodes", 6, AS_VARINT},
    {"format", 7, AS_ENUM, formats},
    {0},
};

static const struct pb_member profile_request[] = {
    {"profile_typeID", 1, AS_STRING},
    {"label_selector", 2, AS_STRING},
    {"start", 3, AS_VARINT},
    {"end", 4, AS_VARINT},
    {"stack_trace_selector", 6, AS_MESSAGE, stack_selector},
    {"profile_id_selector", 7, AS_STRING},
    {"trace_id_selector", 8, AS_STRING},
    {0},
};

static const struct pb_member profile_type[] = {
    {"ID", 1, AS_STRING},
    {"name", 2, AS_STRING},
    {"sample_type", 4, AS_STRING},
    {"sample_unit", 5, AS_STRING},
    {"period_type", 6, AS_STRING},
    {"period_unit", 7, AS_STRING},
    {0},
};

static const struct pb_member types_response[] = {
    {"profile_types", 1, AS_MESSAGE, profile_type, .is_list = true}, {0}};

static const struct pb_member names_response[] = {{"names", 1, AS_STRING, .is_list = true}, {0}};

static const struct pb_member labels[] = {{"labels", 1, AS_MESSAGE, rpc_label, .is_list = true},
                                          {0}};

static const struct pb_member series_response[] = {
    {"labels_set", 2, AS_MESSAGE, labels, .is_list = true}, {0}};

static const struct pb_member point[] = {
    {"value", 1, AS_DOUBLE},
    {"timestamp", 2, AS_VARINT},
    {0},
};

static const struct pb_member series[] = {
    {"labels", 1, AS_MESSAGE, rpc_label, .is_list = true},
    {"points", 2, AS_MESSAGE, point, .is_list = true},
    {0},
};

static const struct pb_member points_response[] = {
    {"series", 1, AS_MESSAGE, series, .is_list = true}, {0}};

static const struct pb_member value_type[] = {
    {"type", 1, AS_VARINT},
    {"unit", 2, AS_VARINT},
    {0},
};

static const struct pb_member sample_label[] = {
    {"key", 1, AS_VARINT},
    {"str", 2, AS_VARINT},
    {"num", 3, AS_VARINT},
    {"num_unit", 4, AS_VARINT},
    {0},
};

static const struct pb_member sample[] = {
    {"location_id", 1, AS_PACKED, .is_list = true},
    {"value", 2, AS_PACKED, .is_list = true},
    {"label", 3, AS_MESSAGE, sample_label, .is_list = true},
    {0},
};

static const struct pb_member mapping[] = {
    {"id", 1, AS_VARINT},
    {"memory_start", 2, AS_VARINT},
    {"memory_limit", 3, AS_VARINT},
    {"file_offset", 4, AS_VARINT},
    {"filename", 5, AS_VARINT},
    {"build_id", 6, AS_VARINT},
    {"has_functions", 7, AS_BOOL},
    {"has_filenames", 8, AS_BOOL},
    {"has_line_numbers", 9, AS_BOOL},
    {"has_inline_frames", 10, AS_BOOL},
    {0},
};

static const struct pb_member line[] = {
    {"function_id", 1, AS_VARINT},
    {"line", 2, AS_VARINT},
    {0},
};

static const struct pb_member location[] = {
    {"id", 1, AS_VARINT},
    {"mapping_id", 2, AS_VARINT},
    {"address", 3, AS_VARINT},
    {"line", 4, AS_MESSAGE, line, .is_list = true},
    {0},
};

static const struct pb_member function[] = {
    {"id", 1, AS_VARINT},       {"name", 2, AS_VARINT},       {"system_name", 3, AS_VARINT},
    {"filename", 4, AS_VARINT}, {"start_line", 5, AS_VARINT}, {0},
};

static const struct pb_member pprof[] = {
    {"sample_type", 1, AS_MESSAGE, value_type, .is_list = true},
    {"sample", 2, AS_MESSAGE, sample, .is_list = true},
    {"mapping", 3, AS_MESSAGE, mapping, .is_list = true},
    {"location", 4, AS_MESSAGE, location, .is_list = true},
    {"function", 5, AS_MESSAGE, function, .is_list = true},
    {"string_table", 6, AS_STRING, .is_list = true},
    {"time_nanos", 9, AS_VARINT},
    {"duration_nanos", 10, AS_VARINT},
    {"period_type", 11, AS_MESSAGE, value_type},
    {"period", 12, AS_VARINT},
    {"comment", 13, AS_PACKED, .is_list = true},
    {"default_sample_type", 14, AS_VARINT},
    {0},
};

static const struct pb_member pprof_holder[] = {{"profile", 1, AS_MESSAGE, pprof}, {0}};

static const struct pb_member level[] = {{"values", 1, AS_PACKED, .is_list = true}, {0}};

static const struct pb_member flame_graph[] = {
    {"names", 1, AS_STRING, .is_list = true},
    {"levels", 2, AS_MESSAGE, level, .is_list = true},
    {"total", 3, AS_VARINT},
    {"max_self", 4, AS_VARINT},
    {0},
};

static const struct pb_member stacks_response[] = {
    {"flamegraph", 1, AS_MESSAGE, flame_graph},
    {"pprof", 5, AS_MESSAGE, pprof_holder},
    {0},
};

static const struct method {
    const char *name;
    querier_method *answer;
    const struct pb_member *request, *response;
} methods[] = {
    {"ProfileTypes", querier_profile_types, types_request, types_response},
    {"LabelNames", querier_label_names, names_request, names_response},
    {"LabelValues", querier_label_values, values_request, names_response},
    {"Series", querier_series, series_request, series_response},
    {"SelectSeries", querier_select_series, points_request, points_response},
    {"SelectMergeStacktraces", querier_merge_stacks, stacks_request, stacks_response},
    {"SelectMergeSpanProfile", querier_merge_stacks, spans_request, stacks_response},
    {"SelectMergeProfile", querier_merge_profile, profile_request, pprof},
};

static const struct method *method_at(const char *path)
{
    for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
        if (strcmp(path + strlen(QUERIER_PATH), methods[i].name) == 0)
            return &methods[i];
    }
    return NULL;
}

bool querier_has_method(const char *path)
{
    return method_at(path) != NULL;
}

struct error *handle_querier(const struct request *request, struct response *response)
{
    const struct method *method = method_at(request->path);
    if (!method)
        return error_create(ERROR_UNSUPPORTED, "%s is not implemented", request->path);
    CLEANUP(strbuf_deinit) struct strbuf storage = {0};
    CLEANUP(querier_call_deinit) struct call call = {request->store};
    struct span bytes;
    TRY(rpc_read(request, method->request, RPC_MAX_QUERY_SIZE, response, &storage, &bytes));
    TRY(call_read(bytes, method->request, &call));
    if (method->request == spans_request && !call.span_ids.count)
        return error_create(ERROR_USAGE, "span_selector is required: the ids of the spans");
    TRY(method->answer(&call, &response->body));
    rpc_reply(request, method->response, response);
    return NULL;
}
