#include "agent/rules.h"

#include "agent/pods.h"
#include "base/log.h"
#include "recorder/labels.h"

static struct error *parse_all(const text_vector *texts, const char *flag, selector_vector *into)
{
    vector_for_each(text, texts) {
        vector_push(into, (struct selector){0});
        TRY(error_wrap(selector_parse(*text, &vector_last(into)), "%s", flag));
        if (!vector_last(into).matchers.count)
            return error_create(ERROR_USAGE, "%s needs something to match, such as service=cart",
                                flag);
    }
    return NULL;
}

struct error *rules_parse(const text_vector *includes, const text_vector *excludes,
                          struct rules *rules)
{
    TRY(parse_all(includes, "--include", &rules->includes));
    return parse_all(excludes, "--exclude", &rules->excludes);
}

static void deinit_all(selector_vector *selectors)
{
    vector_for_each(selector, selectors)
        selector_deinit(selector);
    vector_deinit(selectors);
}

void rules_deinit(struct rules *rules)
{
    deinit_all(&rules->includes);
    deinit_all(&rules->excludes);
}

static bool any_mentions(const selector_vector *selectors, const char *key)
{
    vector_for_each(selector, selectors) {
        vector_for_each(matcher, &selector->matchers) {
            if (span_is(matcher->key, key))
                return true;
        }
    }
    return false;
}

bool rules_mention(const struct rules *rules, const char *key)
{
    return any_mentions(&rules->includes, key) || any_mentions(&rules->excludes, key);
}

enum answer {
    NO,
    MAYBE,
    YES
};

static enum answer match(struct rules *rules, struct matcher *matcher, struct span labels,
                         const char *const *unknown)
{
    for (; *unknown; unknown++) {
        if (span_is(matcher->key, *unknown))
            return MAYBE;
    }
    struct label_pair label = {matcher->key, labels_find(labels, matcher->key.data)};
    if (!label.value.data) {
        CLEANUP(freep) char *key = xasprintf(FACT_POD_LABEL "%s", matcher->key.data);
        label.value = labels_find(labels, key);
    }
    bool matches = false;
    CLEANUP(error_destroyp)
    struct error *error = selector_match(&(struct selector){{matcher, 1}}, &label,
                                         label.value.data != NULL, &matches);
    if (error && !rules->has_failed)
        log_message("a rule on %s is taken not to match: %s", matcher->key.data, error->message);
    rules->has_failed |= error != NULL;
    return matches && !error ? YES : NO;
}

static enum answer match_any(struct rules *rules, const selector_vector *selectors,
                             struct span labels, const char *const *unknown)
{
    enum answer any = NO;
    vector_for_each(selector, selectors) {
        enum answer all = YES;
        for (size_t i = 0; all != NO && i < selector->matchers.count; i++) {
            enum answer one = match(rules, &selector->matchers.items[i], labels, unknown);
            all = MIN(all, one);
        }
        any = MAX(any, all);
    }
    return any;
}

bool rules_exclude(struct rules *rules, struct span labels, const char *const *unknown)
{
    return (rules->includes.count && match_any(rules, &rules->includes, labels, unknown) == NO) ||
           match_any(rules, &rules->excludes, labels, unknown) == YES;
}
