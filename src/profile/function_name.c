#include "profile/function_name.h"

#include <ctype.h>

#include "base/text.h"
#include "base/units.h"
#include "profile/short_name.h"

#define MATCHES_LISTED 10
#define SUGGESTIONS_LISTED 3
/* Suggestions compare this much of each side, for this many of the heaviest names. */
#define COMPARED_WANTED 64
#define COMPARED_NAME 256
#define COMPARED_CHOICES 20000

bool name_is(struct span name, struct span wanted)
{
    /* Repair only lengthens a name. */
    if (name.length >= wanted.length)
        return span_equal(name, wanted);
    while (name.length && wanted.length) {
        if (utf8_next(&name) != utf8_next(&wanted))
            return false;
    }
    return !name.length && !wanted.length;
}

static struct span in_lower_case(struct span text, struct strbuf *storage)
{
    strbuf_set_length(storage, 0);
    strbuf_add_span(storage, text);
    for (size_t i = 0; i < text.length; i++)
        storage->data[i] = (char)tolower((unsigned char)text.data[i]);
    return strbuf_span(storage);
}

static void find_parts(const name_choice_vector *choices, struct span wanted,
                       name_choice_vector *found)
{
    CLEANUP(strbuf_deinit) struct strbuf part_storage = {0};
    CLEANUP(strbuf_deinit) struct strbuf name_storage = {0};
    struct span part = in_lower_case(wanted, &part_storage);
    vector_for_each(choice, choices) {
        struct span name = in_lower_case(choice->name, &name_storage);
        if (memmem(name.data, name.length, part.data, part.length))
            vector_push(found, *choice);
    }
}

/* The fewest edits that make `wanted` a part of `name`. Swapping two neighbours is one. */
static size_t distance_within(struct span wanted, struct span name)
{
    uint8_t rows[3][COMPARED_WANTED + 1] = {0};
    for (size_t i = 0; i <= wanted.length; i++)
        rows[0][i] = (uint8_t)i;
    size_t least = wanted.length;
    for (size_t j = 1; j <= name.length; j++) {
        uint8_t *row = rows[j % 3];
        const uint8_t *previous = rows[(j + 2) % 3];
        const uint8_t *earlier = rows[(j + 1) % 3];
        for (size_t i = 1; i <= wanted.length; i++) {
            int edits = previous[i - 1] + (wanted.data[i - 1] != name.data[j - 1]);
            edits = MIN(edits, MIN(previous[i], row[i - 1]) + 1);
            if (i > 1 && j > 1 && wanted.data[i - 1] == name.data[j - 2] &&
                wanted.data[i - 2] == name.data[j - 1])
                edits = MIN(edits, earlier[i - 2] + 1);
            row[i] = (uint8_t)edits;
        }
        least = MIN(least, row[wanted.length]);
    }
    return least;
}

static int compare_choices(const void *left, const void *right)
{
    const struct name_choice *a = left;
    const struct name_choice *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : span_compare(a->name, b->name);
}

/* Those that need the fewest edits, unless that is over a third of `wanted`; the shortest first. */
static void find_nearest(const name_choice_vector *choices, struct span wanted,
                         name_choice_vector *found)
{
    CLEANUP(strbuf_deinit) struct strbuf wanted_storage = {0};
    CLEANUP(strbuf_deinit) struct strbuf name_storage = {0};
    wanted.length = MIN(wanted.length, COMPARED_WANTED);
    wanted = in_lower_case(wanted, &wanted_storage);
    size_t least = wanted.length / 3;
    for (size_t i = 0; i < MIN(choices->count, COMPARED_CHOICES); i++) {
        struct name_choice choice = choices->items[i];
        struct span start = {choice.name.data, MIN(choice.name.length, COMPARED_NAME)};
        size_t distance = distance_within(wanted, in_lower_case(start, &name_storage));
        if (distance < least) {
            least = distance;
            found->count = 0;
        }
        choice.weight = -(int64_t)choice.name.length;
        if (distance == least)
            vector_push(found, choice);
    }
    vector_sort(found, compare_choices);
    found->count = MIN(found->count, SUGGESTIONS_LISTED);
}

/* "a", "b" and 5 more */
static const char *list_names(const name_choice_vector *choices, struct strbuf *out)
{
    size_t listed = MIN(choices->count, MATCHES_LISTED);
    for (size_t i = 0; i < listed; i++) {
        struct span name = choices->items[i].name;
        if (i)
            strbuf_add_text(out, i + 1 == choices->count ? " and " : ", ");
        strbuf_add_char(out, '"');
        name_add_short(out, name);
        strbuf_add_char(out, '"');
    }
    if (listed < choices->count)
        strbuf_printf(out, " and %s more", format_count((int64_t)(choices->count - listed)).text);
    return strbuf_text(out);
}

static struct error *no_match(const name_choice_vector *choices, struct span wanted)
{
    CLEANUP(vector_deinit) name_choice_vector nearest = {0};
    find_nearest(choices, wanted, &nearest);
    const name_choice_vector *offered = nearest.count ? &nearest : choices;
    CLEANUP(strbuf_deinit) struct strbuf list = {0};
    return error_create(ERROR_NOT_FOUND, "no function is called \"%.*s\"; %s %s %s",
                        (int)wanted.length, wanted.data, nearest.count ? "the nearest" : "there",
                        offered->count == 1 ? "is" : "are",
                        offered->count ? list_names(offered, &list) : "none");
}

/* Whether text shows the name so, with its control characters escaped. */
static bool is_printed_as(struct span name, struct span wanted)
{
    if (name.length >= wanted.length || !memchr(wanted.data, '\\', wanted.length))
        return false;
    CLEANUP(strbuf_deinit) struct strbuf printed = {0};
    text_add_printable(&printed, name);
    return span_equal(strbuf_span(&printed), wanted);
}

struct error *name_choose(name_choice_vector *choices, struct span wanted, enum name_match match,
                          uint32_t *id)
{
    const struct name_choice *whole = NULL;
    vector_for_each(choice, choices) {
        if (whole ? span_equal(choice->name, wanted) : name_is(choice->name, wanted))
            whole = choice;
    }
    if (whole) {
        *id = whole->id;
        return NULL;
    }
    vector_sort(choices, compare_choices);
    CLEANUP(vector_deinit) name_choice_vector parts = {0};
    vector_for_each(choice, choices) {
        if (name_has_handle(choice->name, wanted) || is_printed_as(choice->name, wanted))
            vector_push(&parts, *choice);
    }
    if (!parts.count && match == NAME_OR_PART)
        find_parts(choices, wanted, &parts);
    if (!parts.count)
        return no_match(choices, wanted);
    if (parts.count > 1) {
        CLEANUP(strbuf_deinit) struct strbuf list = {0};
        return error_create(ERROR_USAGE, "\"%.*s\" matches %s functions: %s", (int)wanted.length,
                            wanted.data, format_count((int64_t)parts.count).text,
                            list_names(&parts, &list));
    }
    *id = parts.items[0].id;
    return NULL;
}

struct error *function_find(const struct profile *profile, size_t column, struct span wanted,
                            enum name_match match, uint32_t *name)
{
    CLEANUP(freep) int64_t *totals = xcalloc(profile->stacks.count + 1, sizeof(*totals));
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint64_t magnitude = value_magnitude(profile_values(profile, i)[column]);
        value_add(&totals[profile->samples.items[i].stack], (int64_t)MIN(magnitude, INT64_MAX));
    }
    /* A function weighs as much as its heaviest call path, which recursion cannot inflate. */
    CLEANUP(vector_deinit) name_choice_vector choices = {0};
    CLEANUP(freep) uint32_t *places = xcalloc(interner_count(&profile->strings), sizeof(*places));
    for (uint32_t id = (uint32_t)profile->stacks.count; id; id--) {
        struct stack stack = profile_stack(profile, id);
        value_add(&totals[stack.parent], totals[id]);
        uint32_t string = profile_frame(profile, stack.frame)->name;
        if (!places[string]) {
            vector_push(&choices, (struct name_choice){profile_string(profile, string), string});
            places[string] = (uint32_t)choices.count;
        }
        struct name_choice *choice = &choices.items[places[string] - 1];
        choice->weight = MAX(choice->weight, totals[id]);
    }
    return name_choose(&choices, wanted, match, name);
}
