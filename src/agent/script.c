#include "agent/script.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/file.h"
#include "recorder/judge.h"
#include "recorder/labels.h"

/* A class path can be long. */
#define MAX_COMMAND_LINE KiB(256)

/* As in -W0 and -0777, which more letters may follow. */
#define OCTAL "-0 -1 -2 -3 -4 -5 -6 -7"

/*
 * Each member is a list of words. One that ends in `*` stands for all that begin with it. A flag
 * that is in no list may have a value, so after it only a word with a known ending is a script.
 */
static const struct interpreter {
    const char *names; /* a version may follow */
    const char *endings;
    const char *plain;     /* flags that take no further word */
    const char *valued;    /* take the next word, or what is attached to a letter */
    const char *naming;    /* the same, and that is the name */
    const char *no_script; /* what follows is an inline program, or arguments for one */
    bool has_clusters;     /* -abc is -a -b -c */
} interpreters[] = {
    {"python pypy", ".py .pyc .pyz .zip", "-b -B -d -E -i -I -O -P -q -R -s -S -t -u -v -x",
     "-W -X --check-hash-based-pycs", "-m", "-c", true},
    {"ruby", ".rb .ru",
     "-a -c -d -l -n -p -s -S -v -w -W -:* -F* -i* -x* --yjit* --jit* --zjit* --disable-* "
     "--enable-* --verbose --debug " OCTAL,
     "-C -E -I -K -r -X --enable --disable --encoding", "", "-e", true},
    {"perl", ".pl",
     "-a -c -d -f -l -n -p -s -S -t -T -u -U -w -W -X -:* -C* -F* -i* -m* -M* -x* " OCTAL, "-I", "",
     "-e -E", true},
    {"php", ".php .phar", "-C -e -H -n -q", "-c -d -S -t -z --define --php-ini --server --docroot",
     "-f -F --file", "-- -a -r -R -B -E --run --process-*", true},
    {"node nodejs", ".js .mjs .cjs .ts .mts .cts",
     "--no-* --expose-gc --enable-source-maps --inspect --inspect-brk --trace-warnings --watch "
     "--jitless "
     "--perf-*",
     "-r -C --require --import --loader --experimental-loader --conditions --env-file --title", "",
     "-e -p -pe --eval --print --run"},
    {"java", ".java .jar",
     "-D* -X* -ea* -da* -esa -dsa -enable* -disable* -server -client -verbose* -agentlib:* "
     "-agentpath:* -javaagent:* -showversion -splash:* --enable-preview",
     "-cp -classpath -p --class-path --module-path --upgrade-module-path --add-modules --add-opens "
     "--add-exports --add-reads --patch-module --limit-modules --enable-native-access --source",
     "-jar -m --module", ""},
    {"dotnet", ".dll .exe", "exec -d --diagnostics",
     "--depsfile --runtimeconfig --additionalprobingpath --additional-deps --fx-version "
     "--roll-forward",
     "", "build clean new pack publish restore run test tool vstest watch msbuild nuget"},
    {"sh bash dash ash zsh ksh", ".sh .bash",
     "-a -b -C -e -E -f -h -i -l -m -n -p -u -v -x --login --noprofile --norc --posix",
     "-o -O --rcfile --init-file", "", "-c -s", true},
};

static struct span skip(struct span text, size_t count)
{
    return (struct span){text.data + count, text.length - count};
}

static bool starts_with(struct span text, struct span prefix)
{
    return text.length >= prefix.length &&
           span_equal((struct span){text.data, prefix.length}, prefix);
}

static struct span last_part(struct span path)
{
    while (span_ends_with(path, "/"))
        path.length--;
    const char *slash = path.length ? memrchr(path.data, '/', path.length) : NULL;
    return slash ? skip(path, (size_t)(slash - path.data) + 1) : path;
}

enum listing {
    UNLISTED,
    LISTED,
    LISTED_AS_PREFIX
};

static enum listing look_up(const char *list, struct span word)
{
    for (struct span rest = span_of(list), entry; span_split(&rest, ' ', &entry);) {
        if (span_ends_with(entry, "*") &&
            starts_with(word, (struct span){entry.data, entry.length - 1}))
            return LISTED_AS_PREFIX;
        if (span_equal(entry, word))
            return LISTED;
    }
    return UNLISTED;
}

/* Such as python3.13t, or php8.2; but not php-fpm8.2, or a title such as "ruby worker". */
static const struct interpreter *find_interpreter(struct span name)
{
    size_t letters = 0;
    while (letters < name.length && islower((unsigned char)name.data[letters]))
        letters++;
    for (size_t i = letters; i < name.length; i++) {
        char byte = name.data[i];
        if (!isdigit((unsigned char)byte) && byte != '.' && (i == letters || !strchr("dmt", byte)))
            return NULL;
    }
    for (size_t i = 0; i < ARRAY_SIZE(interpreters); i++) {
        if (look_up(interpreters[i].names, (struct span){name.data, letters}))
            return &interpreters[i];
    }
    return NULL;
}

static bool has_ending(const struct interpreter *interpreter, struct span word)
{
    const char *dot = word.length ? memrchr(word.data, '.', word.length) : NULL;
    return dot && look_up(interpreter->endings, skip(word, (size_t)(dot - word.data)));
}

enum flag_kind {
    FLAG_UNKNOWN,
    FLAG_PLAIN,
    FLAG_VALUED,
    FLAG_NAMING,
    FLAG_NO_SCRIPT
};

static enum flag_kind classify(const struct interpreter *interpreter, struct span flag)
{
    if (look_up(interpreter->no_script, flag))
        return FLAG_NO_SCRIPT;
    if (look_up(interpreter->naming, flag))
        return FLAG_NAMING;
    if (look_up(interpreter->valued, flag))
        return FLAG_VALUED;
    return look_up(interpreter->plain, flag) ? FLAG_PLAIN : FLAG_UNKNOWN;
}

/* `value` gets what is attached to the flag, if anything is. */
static enum flag_kind read_flag(const struct interpreter *interpreter, struct span word,
                                struct span *value)
{
    if (!interpreter->has_clusters || span_starts_with(word, "--")) {
        struct span flag = word;
        *value = word;
        span_split(value, '=', &flag);
        enum flag_kind kind = classify(interpreter, flag);
        bool has_value = flag.length < word.length;
        if (has_value && (kind == FLAG_UNKNOWN || kind == FLAG_VALUED))
            return FLAG_PLAIN;
        return kind;
    }
    for (size_t i = 1; i < word.length; i++) {
        struct span flag = {(const char[]){'-', word.data[i]}, 2};
        *value = skip(word, i + 1);
        enum flag_kind kind = classify(interpreter, flag);
        /* An unknown letter may be followed by the one that brings an inline program. */
        if (kind == FLAG_UNKNOWN)
            return FLAG_NO_SCRIPT;
        if (kind != FLAG_PLAIN || look_up(interpreter->plain, flag) == LISTED_AS_PREFIX)
            return kind;
    }
    return FLAG_PLAIN;
}

/* Empty if there is none. */
static struct span find_script_word(const struct interpreter *interpreter, struct span words)
{
    bool is_java = span_is(span_of(interpreter->names), "java");
    bool is_certain = !span_is(span_of(interpreter->names), "dotnet");
    bool in_flags = true;
    for (struct span word; span_split(&words, '\0', &word) && word.length && !span_is(word, "-");) {
        /* A file of arguments may hold the main class, and then what follows it is the program's.
         */
        if (is_java && *word.data == '@') {
            is_certain = false;
            continue;
        }
        if (!in_flags || (*word.data != '-' && classify(interpreter, word) == FLAG_UNKNOWN))
            return is_certain || has_ending(interpreter, word) ? word : span_of("");
        struct span value = span_of("");
        enum flag_kind kind = read_flag(interpreter, word, &value);
        if ((kind == FLAG_VALUED || kind == FLAG_NAMING) && !value.length)
            span_split(&words, '\0', &value);
        if (kind == FLAG_NO_SCRIPT)
            break;
        if (kind == FLAG_NAMING)
            return is_certain || has_ending(interpreter, value) ? value : span_of("");
        in_flags = !span_is(word, "--");
        is_certain &= kind != FLAG_UNKNOWN || !in_flags;
    }
    return span_of("");
}

/* A title that was written over the words has blanks, and a pipe has only a number. */
static bool is_name(struct span word)
{
    struct span name = last_part(word);
    for (size_t i = 0; i < name.length; i++) {
        if ((unsigned char)name.data[i] <= ' ' || name.data[i] == '=')
            return false;
    }
    return name.length && name.length <= NAME_MAX && !look_up(". .. +* -*", name) &&
           !look_up("/dev/stdin /dev/fd/* /proc/*", word);
}

struct span script_name(struct span words)
{
    struct span first = span_of("");
    span_split(&words, '\0', &first);
    const struct interpreter *interpreter = find_interpreter(last_part(first));
    if (!interpreter || memchr(first.data, ' ', first.length))
        return span_of("");
    struct span word = find_script_word(interpreter, words);
    return last_part(is_name(word) ? word : first);
}

/* The last word may be cut. */
static void read_words(int proc, uint32_t pid, struct strbuf *words)
{
    char path[32];
    snprintf(path, sizeof(path), "%u/cmdline", pid);
    CLEANUP(closep) int fd = openat(proc, path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, strbuf_reserve(words, KiB(4)), KiB(4));
    if (size == KiB(4)) {
        explicit_bzero(words->data, KiB(4));
        size = pread(fd, strbuf_reserve(words, MAX_COMMAND_LINE), MAX_COMMAND_LINE, 0);
    }
    strbuf_set_length(words, size > 0 ? (size_t)size : 0);
}

void script_find(int proc, uint32_t pid, const char *program, const char *file,
                 struct strbuf *facts)
{
    if (!find_interpreter(span_of(file)) && !find_interpreter(span_of(program)))
        return;
    CLEANUP(strbuf_deinit) struct strbuf words = {0};
    read_words(proc, pid, &words);
    struct span whole = strbuf_span(&words);
    while (whole.length && whole.data[whole.length - 1])
        whole.length--;
    struct span name = script_name(whole);
    /* A server that shows its state as its name puts arguments there. */
    if (!name.length)
        name = span_of(*file && strpbrk(program, " :") ? file : program);
    labels_add(facts, FACT_SCRIPT, name);
    if (words.length)
        explicit_bzero(words.data, words.length);
}
