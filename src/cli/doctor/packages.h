/* Where a distribution keeps the debug symbols of its files. `root` is a process's root folder. */
#pragma once

#include "base/strbuf.h"
#include "base/vector.h"

/* The URL of its debuginfod server; NULL if we know of none. */
const char *distribution_debuginfod(int root);

/*
 * Sets `packages[i]` to the Debian package that has the symbols of `paths[i]`, which the caller
 * frees; or leaves it NULL, if dpkg did not install that file. The names are safe in a command.
 * False if that root has no dpkg.
 */
bool find_debug_packages(int root, const text_vector *paths, char **packages);
