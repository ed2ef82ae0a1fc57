/*
 * Puts PHP's frames beneath the native frames that run them.
 *
 * The frames fall into runs, each begun by a call from C. A run of PHP code belongs to one call of
 * execute_ex, and an internal function that C called belongs to one of zend_call_function. Counting
 * them off is nearly enough, but a frame is linked in a little before its call and unlinked a
 * little before its return, and destructors run in between. So wherever the unwind rules give the
 * register in which the VM keeps its frame, that pins the run, and only the rest are counted.
 */
#include "runtimes/php/php.h"

#define NOWHERE UINT32_MAX

enum {
    REGISTERS = ARCH_REGISTERS,
};

/* A native frame that may run PHP's. */
struct host {
    uint32_t index;
    bool is_vm;                    /* else it is zend_call_function */
    uint64_t registers[REGISTERS]; /* those that hold the VM's own variables; else 0 */
};

struct run {
    uint32_t first, end; /* managed frames */
    uint32_t host;       /* among the hosts, or NOWHERE */
};

struct placing {
    const struct runtime_process *process;
    const struct php_build *build;
    struct trace *trace;
    /* Both from the leaf outwards. */
    VECTOR(struct host) hosts;
    VECTOR(struct run) runs;
    uint32_t collector; /* the native frame of the garbage collector, or NOWHERE */
};

static void placing_deinit(struct placing *placing)
{
    vector_deinit(&placing->hosts);
    vector_deinit(&placing->runs);
}

static bool is_in(const struct placing *placing, const struct site *site, uint64_t function)
{
    return site && site->module == placing->process->module && site->function_start == function;
}

/* A fiber's stack begins with a return address in make_fcontext, which has no unwind rules. */
static bool end_at_fiber(const struct placing *placing)
{
    struct trace *trace = placing->trace;
    struct cfi_range range = placing->build->make_fcontext;
    for (size_t i = 1; i < trace->native.count; i++) {
        const struct site *site = trace->native.items[i].site;
        if (site && site->module == placing->process->module && site->address >= range.start &&
            site->address < range.end) {
            trace->native.count = i + 1;
            trace->whole = true;
            return true;
        }
    }
    return false;
}

/* Makes the registers of native frame `index` those of its caller. One that is unknown is 0. */
static void restore(struct walk *walk, const struct trace *trace, size_t index, uint64_t *registers)
{
    const struct native_frame *frame = &trace->native.items[index];
    if (!frame->site || frame->site->kind != SITE_RULES || index + 1 == trace->native.count) {
        memset(registers, 0, REGISTERS * sizeof(*registers));
        return;
    }
    for (uint32_t i = 0; i < frame->site->row->count; i++) {
        const struct cfi_rule *rule = &frame->site->row->rules[i];
        uint64_t address = frame[1].sp + (uint64_t)rule->offset;
        /* An epilogue's rules still name the slots that it has popped. */
        if (rule->target >= REGISTERS || (rule->kind == CFI_AT_OFFSET && address < frame->sp))
            continue;
        if (rule->kind != CFI_AT_OFFSET || !walk_read(walk, address, &registers[rule->target]))
            registers[rule->target] = 0;
    }
}

static bool is_vm(const struct placing *placing, size_t index)
{
    const struct trace *trace = placing->trace;
    const struct native_frame *frame = &trace->native.items[index];
    if (is_in(placing, frame->site, placing->build->execute_ex))
        return true;
    /* The compiler moves its rare paths apart, and the JIT's code stands in for it. */
    if (index + 1 == trace->native.count || placing->build->vm != PHP_VM_HYBRID)
        return false;
    if (frame->guided)
        return php_calls_vm(placing->process, frame[1].site);
    return frame->site && frame->site->module == placing->process->module &&
           frame->site->kind == SITE_RULES && php_calls_vm(placing->process, frame[1].site) &&
           span_equal(cfi_row_bytes(frame->site->row), cfi_row_bytes(&placing->build->vm_rules));
}

static void add_vm(struct placing *placing, uint32_t index, uint64_t *registers)
{
    struct host host = {index, true};
    const struct site *site = placing->trace->native.items[index].site;
    if (placing->build->vm == PHP_VM_HYBRID) {
        for (size_t i = PHP_FRAME_REGISTER; i <= PHP_OP_REGISTER; i++) {
            host.registers[i] = registers[i];
            registers[i] = 0; /* it saves its caller's, but no rule says where */
        }
    } else if (site->kind == SITE_RULES) {
        /* The compiler chose one, and saved it first. */
        for (uint32_t i = 0; i < site->row->count; i++) {
            uint8_t saved = site->row->rules[i].target;
            if (saved < REGISTERS)
                host.registers[saved] = registers[saved];
        }
    }
    vector_push(&placing->hosts, host);
}

static void find_hosts(struct placing *placing, const struct snapshot *snapshot)
{
    const struct trace *trace = placing->trace;
    struct walk walk = {.snapshot = snapshot};
    uint64_t registers[REGISTERS];
    memcpy(registers, snapshot->registers, sizeof(registers));
    for (uint32_t i = 0; i < trace->native.count; i++) {
        const struct site *site = trace->native.items[i].site;
        if (is_vm(placing, i))
            add_vm(placing, i, registers);
        else if (is_in(placing, site, placing->build->call_function))
            vector_push(&placing->hosts, (struct host){.index = i});
        else if (is_in(placing, site, placing->build->collect_cycles))
            placing->collector = i;
        restore(&walk, trace, i, registers);
    }
}

/* Returns the number of frames that are on this machine stack. */
static uint32_t find_runs(struct placing *placing)
{
    const struct trace *trace = placing->trace;
    uint32_t first = 0;
    uint32_t count = 0;
    while (count < trace->managed.count && !(trace->managed.items[count].flags & PHP_OFF_FIBER)) {
        if (trace->managed.items[count++].flags & (PHP_CALLED_FROM_C | PHP_DELEGATING)) {
            vector_push(&placing->runs, (struct run){first, count, NOWHERE});
            first = count;
        }
    }
    if (first < count)
        vector_push(&placing->runs, (struct run){first, count, NOWHERE});
    return count;
}

static bool is_at(const struct managed_frame *frame, uint64_t address)
{
    return address && frame->anchor == address && !(frame->flags & PHP_INTERNAL);
}

static bool is_running(const struct trace *trace, const struct host *host, const struct run *run)
{
    /* Its innermost frame of PHP code; or the one before, in the middle of a call. */
    for (uint32_t i = run->first; i < MIN(run->end, run->first + 3); i++)
        for (size_t number = 0; number < REGISTERS; number++)
            if (is_at(&trace->managed.items[i], host->registers[number]))
                return true;
    return false;
}

static void pin_runs(struct placing *placing, bool can_count)
{
    enum {
        MOST_SKIPPED = 256, /* keeps this linear, in effect */
    };
    /* Outermost first: an inner host may hold a copy of an outer frame's address, but not so back.
     */
    size_t left = placing->runs.count;
    bool is_first = true;
    for (uint32_t number = (uint32_t)placing->hosts.count; number--;) {
        const struct host *host = &placing->hosts.items[number];
        /* In its prologue and epilogue, the registers are still its caller's. */
        if (!host->is_vm || (can_count && !host->index))
            continue;
        size_t least = is_first || left < MOST_SKIPPED ? 0 : left - MOST_SKIPPED;
        is_first = false;
        for (size_t i = left; i-- > least;) {
            if (is_running(placing->trace, host, &placing->runs.items[i])) {
                placing->runs.items[i].host = number;
                left = i;
                break;
            }
        }
    }
}

/* Gives hosts below `outer` to the runs below `count`, from the root inwards. */
static void count_off(struct placing *placing, size_t count, uint32_t outer)
{
    for (size_t i = count; i--;) {
        struct run *run = &placing->runs.items[i];
        uint16_t flags = placing->trace->managed.items[run->end - 1].flags;
        if (run->host == NOWHERE && !(flags & PHP_DELEGATING)) {
            size_t pinned = i;
            while (pinned && placing->runs.items[pinned].host == NOWHERE)
                pinned--;
            uint32_t inner = placing->runs.items[pinned].host + 1; /* 0 if none is pinned */
            for (uint32_t host = outer; run->host == NOWHERE && host-- > inner;)
                if (placing->hosts.items[host].is_vm == !(flags & PHP_INTERNAL))
                    run->host = host;
        }
        if (run->host != NOWHERE)
            outer = run->host;
    }
}

/*
 * With either root missing there is nothing to count from. Keeps the native frames within the
 * outermost pinned run, or failing that those beneath all PHP, and leaves the other runs above
 * them. Returns the number of runs that have been dealt with otherwise.
 */
static size_t count_off_rootless(struct placing *placing)
{
    struct trace *trace = placing->trace;
    size_t count = placing->runs.count;
    while (count && placing->runs.items[count - 1].host == NOWHERE)
        count--;
    if (count) {
        count_off(placing, count, 0);
        trace->native.count = placing->hosts.items[placing->runs.items[count - 1].host].index + 1;
    } else if (placing->hosts.count) {
        trace->native.count = placing->hosts.items[0].index + 1;
    }
    trace->whole = false;
    return count;
}

static void drop_leaves(struct trace *trace, size_t count)
{
    if (!count)
        return;
    for (size_t i = 0; i < count; i++)
        function_release(trace->managed.items[i].function);
    trace->managed.count -= count;
    memmove(trace->managed.items, trace->managed.items + count,
            trace->managed.count * sizeof(*trace->managed.items));
}

/* Whether a native frame beneath the host is that C function. */
static bool is_calling(const struct placing *placing, const struct host *host, uint64_t function)
{
    for (uint32_t i = 0; i < host->index; i++)
        if (is_in(placing, placing->trace->native.items[i].site, function - placing->process->bias))
            return true;
    return false;
}

/*
 * The walker could only guess at the innermost frame's instruction, and so at its line and at any
 * frameless call. Returns how many frames that leaves unfounded. `host` may be NULL.
 */
static size_t check_leaf(const struct placing *placing, const struct host *host)
{
    struct managed_frame *frames = placing->trace->managed.items;
    bool frameless = frames[0].flags & PHP_FRAMELESS && placing->trace->managed.count > 1;
    struct managed_frame *leaf = &frames[frameless];
    if (leaf->flags & (PHP_INTERNAL | PHP_OFF_FIBER))
        return 0;
    bool sure = placing->build->vm == PHP_VM_CALL;
    if (host && placing->trace->native.items[host->index].guided)
        sure = frameless && is_calling(placing, host, frames[0].anchor);
    else if (host && placing->build->vm == PHP_VM_HYBRID)
        sure = is_at(leaf, host->registers[PHP_FRAME_REGISTER]) &&
               PHP_TAG_OF(host->registers[PHP_OP_REGISTER]) == (leaf->flags & PHP_OP_TAG);
    if (!sure && !(leaf->flags & PHP_ONE_LINE))
        leaf->line = 0;
    return frameless && !(sure && host && host->index);
}

static void mark_collector(const struct placing *placing)
{
    struct trace *trace = placing->trace;
    if (placing->collector < trace->native.count && trace->managed.count)
        trace_insert(trace, placing->build->collector, placing->collector);
}

void php_place(struct runtime_process *process, const struct snapshot *snapshot,
               struct trace *trace)
{
    CLEANUP(placing_deinit)
    struct placing placing = {process, php_build_of(process), trace, .collector = NOWHERE};
    bool on_fiber = end_at_fiber(&placing);
    if (!trace->managed.count)
        return;
    find_hosts(&placing, snapshot);
    uint32_t here = find_runs(&placing);
    /* The frames that resumed a fiber lie beyond its root. */
    bool can_count = trace->whole && (here < trace->managed.count ? on_fiber : !trace->managed_cut);
    pin_runs(&placing, can_count);
    size_t placed = placing.runs.count;
    if (can_count)
        count_off(&placing, placed, (uint32_t)placing.hosts.count);
    else
        placed = count_off_rootless(&placing);

    /* A run without a host waits for the next one in; if there is none, it is not running. */
    size_t idle = 0;
    uint32_t host = NOWHERE;
    for (size_t i = 0; i < placed; i++) {
        const struct run *run = &placing.runs.items[i];
        host = run->host == NOWHERE ? host : placing.hosts.items[run->host].index;
        idle = host == NOWHERE ? run->end : idle;
        for (uint32_t frame = run->first; frame < run->end; frame++)
            trace->managed.items[frame].host = host;
    }
    for (size_t i = placed ? placing.runs.items[placed - 1].end : 0; i < trace->managed.count; i++)
        trace->managed.items[i].host = (uint32_t)trace->native.count - trace->whole;
    if (!idle)
        idle =
            check_leaf(&placing, placed ? &placing.hosts.items[placing.runs.items[0].host] : NULL);
    drop_leaves(trace, idle);
    mark_collector(&placing);
}
