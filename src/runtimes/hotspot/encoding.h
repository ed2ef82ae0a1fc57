/* HotSpot's packed numbers, tables of lines and names. All of them are foreign bytes. */
#pragma once

#include "base/cursor.h"
#include "runtimes/function.h"

/* One to five bytes. From release 20 on, none of them is zero. */
uint32_t jvm_read_number(struct cursor *cursor, unsigned release);

/* Sets the draft's lines, by bytecode index, and its first line; or neither, if it is damaged. */
void jvm_read_lines(struct span table, unsigned release, struct function_draft *draft);

/*
 * Sets the draft's name, "java.util.HashMap.put", and its file, "java/util/HashMap.java", from the
 * JVM's symbols. What tells one run's generated classes from another's is left out. `file` may be
 * empty. Leaves no name if the symbols cannot be a class's and a method's.
 */
void jvm_spell(struct span class, struct span method, struct span file,
               struct function_draft *draft);
