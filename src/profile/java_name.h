/* Names of Java's classes that are the same in every run, so that profiles merge. */
#pragma once

#include "base/span.h"

/*
 * The part of a class's name, with slashes or with dots, that does not depend on the run. A hidden
 * class's name ends in its address, and some generated classes are numbered as they come:
 * "Shop$$Lambda$14+0x00007f12" is "Shop$$Lambda".
 */
struct span java_stable_class(struct span class);
