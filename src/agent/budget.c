#include "agent/budget.h"

/* Of the limit: what a change of period aims to cost. */
#define AIM 0.75
#define LARGEST_SLOWING 4.0
#define LARGEST_QUICKENING 2.0
#define LEAST_QUICKENING 1.1
/* In reviews' worth of budget, so that one dear moment is soon forgiven. */
#define LARGEST_DEBT 3.0

struct budget budget_init(double limit, int64_t period)
{
    return (struct budget){limit, period, period};
}

static enum budget_verdict slow_down(struct budget *budget)
{
    if (budget->period >= BUDGET_LONGEST_PERIOD)
        return ++budget->failures < BUDGET_PATIENCE ? BUDGET_STEADY : BUDGET_STOP;
    double factor = MIN(budget->share / (AIM * budget->limit), LARGEST_SLOWING);
    budget->period = MIN((int64_t)((double)budget->period * factor), BUDGET_LONGEST_PERIOD);
    return BUDGET_SLOWER;
}

/* Cost grows no faster than the rate, so this cannot overshoot. */
static enum budget_verdict speed_up(struct budget *budget)
{
    double room = AIM * budget->limit;
    double factor = room / MAX(budget->share, room / LARGEST_QUICKENING);
    if (budget->period == budget->asked_period || factor < LEAST_QUICKENING)
        return BUDGET_STEADY;
    budget->period = MAX((int64_t)((double)budget->period / factor), budget->asked_period);
    return BUDGET_FASTER;
}

enum budget_verdict budget_review(struct budget *budget, int64_t cost, int64_t capacity)
{
    double allowed = budget->limit * (double)capacity;
    bool was_in_debt = budget->debt > 0;
    budget->share = (double)cost / (double)MAX(capacity, 1);
    budget->debt = MIN(MAX(budget->debt + (double)cost - allowed, 0), LARGEST_DEBT * allowed);
    /* A cost that comes once, such as that of reading a new program, is no reason to slow down. */
    if (budget->share > budget->limit)
        return was_in_debt ? slow_down(budget) : BUDGET_STEADY;
    budget->failures = 0;
    return budget->debt > 0 ? BUDGET_STEADY : speed_up(budget);
}
