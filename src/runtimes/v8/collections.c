/* Tells the collector's functions: by their symbols, or in a stripped binary by what they trace. */
#include "runtimes/survey.h"
#include "runtimes/v8/v8.h"

/* How the symbols of its entry points go on after that of the namespace, on any thread. */
static const char *const entry_points[] = {
    "4Heap14CollectGarbageE",
    "4Heap11MarkCompactEv",
    "4Heap23StartIncrementalMarkingE",
    "4Heap23EnsureSweepingCompletedE",
    "18IncrementalMarking4StepE",
    "21IncrementalMarkingJob4Task11RunInternalE",
    "17ConcurrentMarking8RunM",
    "17ConcurrentMarking12JobTaskM",
    "25YoungGenerationMarkingJob3RunE",
    "18ScavengerCollector7JobTask3RunE",
    "18ScavengerCollector22QuarantinedPageSweeper7JobTask3RunE",
    "16ScavengerJobTask3RunE",
    "17PageEvacuationJob3RunE",
    "19PointersUpdatingJob3RunE",
    "12_GLOBAL__N_119ParallelClearingJob3RunE",
    "12_GLOBAL__N_128ParallelWeakHandlesProcessorI",
    "7Sweeper18ParallelSweepSpaceE",
    "7Sweeper12LocalSweeper18ParallelSweepSpaceE",
    "7Sweeper10SweeperJob3RunE",
    "7Sweeper10SweeperJob7RunImplE",
    "7Sweeper15MajorSweeperJob3RunE",
    "7Sweeper15MajorSweeperJob7RunImplE",
    "7Sweeper15MinorSweeperJob3RunE",
    "7Sweeper15MinorSweeperJob7RunImplE",
    "18ArrayBufferSweeper13SweepingState11SweepingJob3RunE",
    "15MemoryAllocator8Unmapper18UnmapFreeMemoryJob3RunE",
    NULL,
};

/* How the names of its phases begin. Others that begin with V8.GC are a bystander's too. */
static const char *const phases[] = {"V8.GC_MC", "V8.GC_SCAVENGER", "V8.GC_MINOR", "V8.GC_HEAP_"};

void v8_note_collector(struct v8_build *build, struct span name, uint64_t address)
{
    if (!runtime_is_among(name, entry_points))
        return;
    map_put(&build->collectors, address)->value = true;
    build->names_collectors |= span_starts_with(name, entry_points[0]);
}

static bool is_collector(struct v8_build *build, const struct site *site)
{
    const struct map_entry *known = map_find(&build->collectors, site->function_start);
    if (known || build->names_collectors || !site->function_start)
        return known && known->value;
    CLEANUP(survey_deinit) struct survey survey = {0};
    survey_take(site->module, site->address, &survey);
    bool traces = false;
    for (size_t i = 0; i < ARRAY_SIZE(phases); i++)
        traces |= survey_mentions(site->module, &survey, phases[i]);
    map_put(&build->collectors, site->function_start)->value = traces;
    return traces;
}

uint32_t v8_find_collection(const struct runtime_process *process, const struct trace *trace)
{
    uint32_t host = 0;
    for (uint32_t i = 0; i < trace->native.count && !trace->native.items[i].guided; i++) {
        const struct site *site = trace->native.items[i].site;
        if (site && site->module == process->module &&
            is_collector((struct v8_build *)process->build, site))
            host = i + 1;
    }
    return host;
}
