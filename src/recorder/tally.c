#include "recorder/tally.h"

#include "base/clock.h"

void tally_deinit(struct tally *tally)
{
    for (uint32_t id = 1; id < interner_count(&tally->places); id++) {
        const struct place *place = tally_place(tally, id);
        if (place->kind == PLACE_NATIVE)
            place->site->module->users--;
        else if (place->kind == PLACE_MANAGED)
            function_release(place->function);
        else if (place->kind == PLACE_GENERATED)
            jit_names_release(place->jit);
    }
    interner_deinit(&tally->names);
    interner_deinit(&tally->tasks);
    interner_deinit(&tally->places);
    vector_deinit(&tally->nodes);
    map_deinit(&tally->node_ids);
    map_deinit(&tally->sample_ids);
    map_deinit(&tally->late_names);
    vector_deinit(&tally->samples);
    vector_deinit(&tally->weights);
    vector_deinit(&tally->trail);
    tally->depth = 0;
}

uint32_t tally_add_task(struct tally *tally, struct task task, const char *process,
                        const char *thread)
{
    task.process = interner_add(&tally->names, span_of(process));
    task.thread = interner_add(&tally->names, span_of(thread));
    return interner_add(&tally->tasks, (struct span){(const char *)&task, sizeof(task)});
}

void tally_find_late_names(struct tally *tally)
{
    int64_t now = clock_monotonic();
    for (uint32_t id = 1; id < interner_count(&tally->places); id++) {
        const struct place *place = tally_place(tally, id);
        const char *name =
            place->kind == PLACE_GENERATED ? jit_names_find(place->jit, place->address, now) : NULL;
        if (name)
            map_put(&tally->late_names, id)->value = interner_add(&tally->names, span_of(name));
    }
}

static uint32_t add_place(struct tally *tally, struct place place)
{
    size_t known = interner_count(&tally->places);
    uint32_t id = interner_add(&tally->places, (struct span){(const char *)&place, sizeof(place)});
    if (id == known && place.kind == PLACE_NATIVE)
        place.site->module->users++;
    else if (id == known && place.kind == PLACE_MANAGED)
        place.function->users++;
    else if (id == known && place.kind == PLACE_GENERATED)
        place.jit->users++;
    return id;
}

static uint32_t current_node(const struct tally *tally)
{
    return tally->depth ? tally->trail.items[tally->depth - 1].node : 0;
}

void tally_branch(struct tally *tally, struct place place)
{
    struct stack node = {current_node(tally), add_place(tally, place)};
    struct map_entry *entry = map_put(&tally->node_ids, (uint64_t)node.parent << 32 | node.frame);
    if (!entry->value) {
        vector_push(&tally->nodes, node);
        entry->value = tally->nodes.count;
    }
    tally->trail.count = tally->depth;
    vector_push(&tally->trail, (struct trail_step){place, (uint32_t)entry->value});
}

void tally_weigh(struct tally *tally, uint32_t task, int64_t weight)
{
    if (task >= tally->weights.count)
        vector_resize(&tally->weights, task + 1);
    tally->weights.items[task].sum += (double)weight;
    tally->weights.items[task].squares += (double)weight * (double)weight;
}

void tally_count(struct tally *tally, struct tally_sample sample)
{
    sample.node = current_node(tally);
    tally->depth = 0;
    struct map_entry *entry =
        sample.time ? NULL : map_put(&tally->sample_ids, (uint64_t)sample.task << 32 | sample.node);
    if (entry && entry->value) {
        tally->samples.items[entry->value - 1].count += sample.count;
        tally->samples.items[entry->value - 1].weight += sample.weight;
        return;
    }
    vector_push(&tally->samples, sample);
    if (entry)
        entry->value = tally->samples.count;
}
