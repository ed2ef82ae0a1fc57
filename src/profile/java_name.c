#include "profile/java_name.h"

#include <ctype.h>

static struct span without_trailing(struct span text, int (*is_dropped)(int))
{
    while (text.length && is_dropped((uint8_t)text.data[text.length - 1]))
        text.length--;
    return text;
}

/* Takes off the end one of "+/.", then `prefix`, then digits; if all of those are there. */
static struct span without_number(struct span text, const char *prefix, int (*is_digit)(int))
{
    struct span rest = without_trailing(text, is_digit);
    size_t length = strlen(prefix) + 1;
    if (rest.length == text.length || rest.length <= length || !span_ends_with(rest, prefix))
        return text;
    rest.length -= length;
    char separator = rest.data[rest.length];
    return separator == '+' || separator == '/' || separator == '.' ? rest : text;
}

struct span java_stable_class(struct span class)
{
    /* Older flight recordings add a hash to the address. */
    class = without_number(without_number(class, "", isdigit), "0x", isxdigit);
    struct span rest = without_trailing(class, isdigit);
    if (span_ends_with(rest, "$$Lambda$"))
        return (struct span){rest.data, rest.length - 1};
    bool is_numbered = span_starts_with(rest, "jdk/internal/reflect/Generated") ||
                       span_starts_with(rest, "jdk.internal.reflect.Generated") ||
                       span_ends_with(rest, "/$Proxy") || span_ends_with(rest, ".$Proxy");
    return is_numbered ? rest : class;
}
