/*
 * Shell completion. Each shell's script only passes the words so far back to this command, which
 * answers from the tables, so the scripts never go out of date.
 */
#include "base/file.h"
#include "cli/command.h"
#include "formats/format.h"

/* An empty answer leaves it to the shell to complete a file's name. */
static const struct {
    const char *shell;
    const char *script;
} scripts[] = {
    {"bash",
     "_smolder() {\n"
     "    mapfile -t COMPREPLY < <(\"$1\" completion words -- \"${COMP_WORDS[@]:1:COMP_CWORD}\" "
     "2>/dev/null)\n"
     "}\n"
     "complete -o default -F _smolder smolder\n"},
    {"zsh", "#compdef smolder\n"
            "_smolder() {\n"
            "    local -a found\n"
            "    found=(${(f)\"$(\"$words[1]\" completion words -- \"${(@)words[2,CURRENT]}\" "
            "2>/dev/null)\"})\n"
            "    if (( $#found )); then compadd -a found; else _files; fi\n"
            "}\n"
            "if [[ $funcstack[1] == _smolder ]]; then _smolder \"$@\"; else compdef _smolder "
            "smolder; fi\n"},
    {"fish",
     "function __smolder_words\n"
     "    set -l words (commandline -opc)\n"
     "    set -l last (commandline -ct)\n"
     "    smolder completion words -- $words[2..] \"$last\" 2>/dev/null | string match -er .\n"
     "end\n"
     "complete -c smolder -n '__smolder_words >/dev/null' -f -a '(__smolder_words)'\n"},
};

struct answer {
    const char *typed; /* the word that is being completed */
    struct strbuf text;
};

static void offer(struct answer *answer, const char *prefix, struct span word)
{
    CLEANUP(freep) char *whole = xasprintf("%s%.*s", prefix, (int)word.length, word.data);
    if (span_starts_with(span_of(whole), answer->typed))
        strbuf_printf(&answer->text, "%s\n", whole);
}

/* `choices` reads "a|b|c". Any other text stands for a value that we cannot guess. */
static void offer_choices(struct answer *answer, const char *choices)
{
    struct span rest = span_of(choices && strchr(choices, '|') ? choices : "");
    for (struct span choice; span_split(&rest, '|', &choice);)
        offer(answer, "", choice);
}

static void offer_value(struct answer *answer, const struct option_spec *spec)
{
    CLEANUP(strbuf_deinit) struct strbuf formats = {0};
    if (strcmp(spec->argument, "FORMAT") == 0)
        format_list_writers("|", &formats);
    offer_choices(answer, formats.length ? formats.data : spec->argument);
}

/* The flag that `word` is, if the word after it must be its value. */
static const struct option_spec *find_open_flag(const option_spec_vector *specs, const char *word)
{
    vector_for_each(each, specs) {
        const struct option_spec *spec = *each;
        bool named = word[0] == '-' && word[1] &&
                     (word[1] == '-' ? strcmp(word + 2, spec->name) == 0
                                     : word[1] == spec->letter && !word[2]);
        if (named && spec->kind != OPTION_SWITCH)
            return spec;
    }
    return NULL;
}

static void complete_command(struct answer *answer, const struct command *command,
                             const char *const *words, size_t count)
{
    CLEANUP(vector_deinit) option_spec_vector specs = options_list(&command->options);
    const struct option_spec *open = NULL;
    for (size_t i = 0; i < count; i++) {
        /* Bash makes three words of --flag=value. */
        if (open && strcmp(words[i], "=") == 0)
            continue;
        if (!open &&
            (strcmp(words[i], "--") == 0 || (command->options.runs_command && *words[i] != '-')))
            return;
        open = open ? NULL : find_open_flag(&specs, words[i]);
    }
    if (open) {
        answer->typed += *answer->typed == '=';
        offer_value(answer, open);
    } else if (*answer->typed == '-') {
        vector_for_each(spec, &specs)
            offer(answer, "--", span_of((*spec)->name));
        offer(answer, "--", span_of("help"));
    } else if (command == &completion_command) {
        offer_choices(answer, command->operands);
    }
}

/* `words` are those after "smolder", and end with the one that is being typed. */
static struct error *print_words(const char *const *words, size_t count)
{
    struct answer answer = {count ? words[--count] : ""};
    for (const struct command *const *command = all_commands; *command; command++) {
        if (!count || (count == 1 && strcmp(words[0], "help") == 0))
            offer(&answer, "", span_of((*command)->name));
        else if (strcmp(words[0], (*command)->name) == 0)
            complete_command(&answer, *command, words + 1, count - 1);
    }
    struct error *error = file_write("-", strbuf_span(&answer.text));
    strbuf_deinit(&answer.text);
    return error;
}

static struct error *run(const void *settings UNUSED, const text_vector *operands,
                         int *status UNUSED)
{
    if (operands->count && strcmp(operands->items[0], "words") == 0)
        return print_words(operands->items + 1, operands->count - 1);
    for (size_t i = 0; operands->count == 1 && i < ARRAY_SIZE(scripts); i++) {
        if (strcmp(operands->items[0], scripts[i].shell) == 0)
            return file_write("-", span_of(scripts[i].script));
    }
    return error_create(ERROR_USAGE, "name one shell: bash, zsh or fish");
}

const struct command completion_command = {
    .name = "completion",
    .summary = "Print a shell's completion script",
    .operands = "bash|zsh|fish",
    .details =
        "\"make install\" installs all three. Without that: source <(smolder completion bash)",
    .run = run,
};
