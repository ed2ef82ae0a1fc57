#include "analysis/running_top.h"

void running_top_deinit(struct running_top *running)
{
    vector_deinit(&running->rows);
    interner_deinit(&running->keys);
    profile_deinit(&running->frames);
    *running = (struct running_top){0};
}

static uint32_t copy_string(struct profile *into, const struct profile *from, uint32_t id)
{
    return profile_add_string(into, profile_string(from, id));
}

static uint32_t copy_frame(struct profile *into, const struct profile *from, uint32_t id)
{
    struct frame frame = *profile_frame(from, id);
    frame.name = copy_string(into, from, frame.name);
    frame.file = copy_string(into, from, frame.file);
    frame.module = copy_string(into, from, frame.module);
    frame.build_id = copy_string(into, from, frame.build_id);
    return profile_add_frame(into, frame);
}

/* Finds or adds the row of that name. `frame` is one of `from`. */
static struct running_row *put_row(struct running_top *running, struct span name,
                                   struct span function, const struct profile *from, uint32_t frame)
{
    struct profile *frames = &running->frames;
    uint32_t key[] = {profile_add_string(frames, name), profile_add_string(frames, function)};
    size_t index = interner_add(&running->keys, (struct span){(const char *)key, sizeof(key)}) - 1;
    if (index == running->rows.count)
        vector_push(&running->rows, (struct running_row){profile_string(frames, key[0]),
                                                         profile_string(frames, key[1]),
                                                         copy_frame(frames, from, frame)});
    return &running->rows.items[index];
}

static void forget_smaller_half(struct running_top *running)
{
    CLEANUP(vector_deinit) running_row_vector rows = running_top_sorted(running, RUNNING_TOTAL);
    CLEANUP(running_top_deinit) struct running_top old = *running;
    running->rows = (running_row_vector){0};
    running->keys = (struct interner){0};
    running->frames = (struct profile){0};
    for (size_t i = 0; i < rows.count; i++) {
        const struct running_row *row = &rows.items[i];
        if (i < RUNNING_TOP_MAX_ROWS / 2)
            memcpy(put_row(running, row->name, row->function, &old.frames, row->frame)->values,
                   row->values, sizeof(row->values));
        else
            value_add(&running->forgotten, row->values[RUNNING_SELF]);
    }
}

void running_top_add(struct running_top *running, const struct top *latest)
{
    if (running->rows.count > RUNNING_TOP_MAX_ROWS)
        forget_smaller_half(running);
    if (!running->frames.types.count) {
        profile_add_type(&running->frames, latest->measure.type, latest->measure.unit);
        if (latest->measure.in_millionths)
            profile_use_millionths(&running->frames, 0);
    }
    running->by = latest->by;
    running->current_total = latest->total;
    value_add(&running->total, latest->total);
    value_add(&running->no_stack, latest->no_stack);
    vector_for_each(row, &running->rows)
        row->values[RUNNING_CURRENT_SELF] = row->values[RUNNING_CURRENT_TOTAL] = 0;
    vector_for_each(row, &latest->rows) {
        int64_t *values =
            put_row(running, row->name, row->function, latest->profile, row->frame)->values;
        value_add(&values[RUNNING_CURRENT_SELF], row->self);
        value_add(&values[RUNNING_CURRENT_TOTAL], row->total);
        value_add(&values[RUNNING_SELF], row->self);
        value_add(&values[RUNNING_TOTAL], row->total);
    }
}

struct measure running_top_measure(const struct running_top *running)
{
    return measure_of(&running->frames, 0);
}

/* Ties are settled by the sums, so that idle rows keep their places. */
static int compare_rows(const void *left, const void *right, void *column)
{
    const struct running_row *a = left;
    const struct running_row *b = right;
    const enum running_column columns[] = {*(const enum running_column *)column, RUNNING_SELF,
                                           RUNNING_TOTAL};
    int order = 0;
    for (size_t i = 0; !order && i < ARRAY_SIZE(columns); i++)
        order = COMPARE(b->values[columns[i]], a->values[columns[i]]);
    order = order ? order : span_compare(a->name, b->name);
    return order ? order : span_compare(a->function, b->function);
}

running_row_vector running_top_sorted(const struct running_top *running, enum running_column by)
{
    running_row_vector rows = {0};
    vector_append(&rows, running->rows.items, running->rows.count);
    qsort_r(rows.items, rows.count, sizeof(*rows.items), compare_rows, &by);
    return rows;
}

void running_top_sum(const struct running_top *running, struct top *top)
{
    *top = (struct top){&running->frames, running_top_measure(running), running->by, running->total,
                        running->no_stack};
    vector_for_each(row, &running->rows)
        vector_push(&top->rows, (struct top_row){row->name, row->function, row->frame,
                                                 .self = row->values[RUNNING_SELF],
                                                 .total = row->values[RUNNING_TOTAL]});
    top_sort(top);
}
