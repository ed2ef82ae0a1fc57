/* Makes a function of what the walker copied, with the name that Ruby 3.4's backtraces give it. */
#include "base/cursor.h"
#include "runtimes/ruby/ruby.h"

static struct span after(struct span text, size_t length)
{
    return (struct span){text.data + length, text.length - length};
}

static void add_name(const struct description *description, struct strbuf *name)
{
    struct span label = description->parts[RUBY_PART_LABEL];
    struct span base = description->parts[RUBY_PART_BASE_LABEL];
    struct span class = description->parts[RUBY_PART_CLASS];
    struct cursor separator = cursor_of(description->parts[RUBY_PART_SEPARATOR]);
    if (!label.length)
        return;
    /* The class goes after "block in ". */
    if (!base.length || base.length > label.length ||
        !span_equal(after(label, label.length - base.length), base))
        base = label;
    strbuf_add(name, label.data, label.length - base.length);
    if (class.length) {
        strbuf_add_span(name, class);
        strbuf_add_char(name, cursor_u8(&separator) == '.' ? '.' : '#');
    }
    strbuf_add_span(name, base);
}

/* `eval` may number its lines from zero or below. */
static uint32_t line_number(uint32_t value)
{
    return value > INT32_MAX ? 0 : value;
}

struct lines {
    struct span table;
    size_t entry_size;
    uint32_t first; /* the position of the first instruction */
    uint32_t length;
    struct function_draft *draft;
};

/* Entries count from 1. A frame points at the instruction after the one that it is running. */
static void add_entry(const struct lines *lines, uint32_t word, uint64_t rank)
{
    struct cursor entry = cursor_at(lines->table, (rank - 1) * lines->entry_size);
    if (word < lines->length)
        function_draft_add_line(lines->draft, lines->first + word + (word > 0),
                                line_number(cursor_u32(&entry)));
}

/* Returns how many words the ranks cover. */
static uint32_t add_ranked_entries(const struct lines *lines, struct cursor ranks)
{
    uint32_t word = 0;
    uint64_t rank = 0;
    while (word < RUBY_RANKED_WORDS && cursor_left(&ranks) >= sizeof(uint64_t)) {
        uint64_t group = cursor_u64(&ranks);
        for (int i = 0; i < RUBY_RANKS_PER_GROUP; i++, word++) {
            rank = group >> 7 * i & 0x7f;
            add_entry(lines, word, rank);
        }
    }
    while (cursor_left(&ranks) >= RUBY_BLOCK_SIZE) {
        cursor_skip(&ranks, RUBY_BLOCK_HEADER);
        for (int i = 0; i < RUBY_BLOCK_WORDS / 64; i++, word += 64) {
            for (uint64_t bits = cursor_u64(&ranks); bits; bits &= bits - 1)
                add_entry(lines, word + (uint32_t)__builtin_ctzll(bits), ++rank);
        }
    }
    return word;
}

void ruby_describe(struct runtime_process *process, const struct description *description,
                   struct function_draft *draft)
{
    add_name(description, &draft->name);
    strbuf_add_span(&draft->file, description->parts[RUBY_PART_PATH]);
    struct cursor numbers = cursor_of(description->parts[RUBY_PART_NUMBERS]);
    draft->start_line = line_number((uint32_t)cursor_u64(&numbers));
    struct lines lines = {description->parts[RUBY_PART_LINES],
                          ruby_build_of(process)->layout.at.line_size, .draft = draft};
    lines.first = ruby_position(cursor_u64(&numbers));
    lines.length = (uint32_t)cursor_u64(&numbers);

    /* Compiled code leaves a stale position in its frame, which is no line outside this code. */
    function_draft_add_line(draft, 0, 0);
    if (numbers.failed || lines.length >= UINT32_MAX - lines.first)
        return;
    uint32_t covered = lines.length;
    if (lines.table.length == lines.entry_size)
        add_entry(&lines, 0, 1);
    else
        covered = add_ranked_entries(&lines, cursor_of(description->parts[RUBY_PART_RANKS]));
    function_draft_add_line(draft, lines.first + MIN(covered, lines.length) + 1, 0);
}
