#include "capture/bpf/pace.h"

void pace_change(struct pace *pace, int64_t period, int64_t now)
{
    int64_t elapsed = now - pace->since;
    int64_t unspent = elapsed < pace->period ? pace->cut_short : 0;
    *pace = (struct pace){period, now, unspent + elapsed % pace->period, pace->period};
}

int64_t pace_weight(const struct pace *pace, int64_t time)
{
    if (time < pace->since && pace->former_period)
        return pace->former_period;
    bool is_first = time - pace->since < pace->period + pace->period / 2;
    return pace->period + (is_first ? pace->cut_short : 0);
}
