#include "formats/speedscope.h"

#include "base/clock.h"

const struct speedscope_unit *speedscope_find_unit(struct span name)
{
    static const struct speedscope_unit units[] = {
        {"nanoseconds", "ns", SPEEDSCOPE_TIME, 1},
        {"microseconds", "us", SPEEDSCOPE_TIME, MICROSECOND},
        {"milliseconds", "ms", SPEEDSCOPE_TIME, MILLISECOND},
        {"seconds", "s", SPEEDSCOPE_TIME, SECOND},
        {"bytes", "By", SPEEDSCOPE_SPACE, 1},
        {"none", "count", SPEEDSCOPE_NUMBER, 1},
    };
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (span_is(name, units[i].name) || span_is(name, units[i].symbol))
            return &units[i];
    }
    return NULL;
}

const struct format speedscope_format = {
    .name = "speedscope",
    .extensions = {".speedscope.json"},
    .media_type = "application/json",
    .recognise = speedscope_recognise,
    .read = speedscope_read,
    .write = speedscope_write,
};
