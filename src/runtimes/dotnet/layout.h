/* Where CoreCLR keeps what we read. */
#pragma once

#include "base/error.h"
#include "base/span.h"

struct dotnet_version {
    unsigned major, minor, patch;
};

struct dotnet_layout {
    unsigned major;
#define FIELD(name, ...) uint32_t name;
#include "runtimes/dotnet/layout.def"
#undef FIELD
};

/* Looks for the release among a binary's data. */
bool dotnet_find_version(struct span data, struct dotnet_version *version);
/* The JSON of the contract descriptor among a binary's constants; or empty, as before .NET 9. */
struct span dotnet_find_descriptor(struct span constants);
/* `descriptor` may be empty. */
MUST_USE struct error *dotnet_layout_read(struct dotnet_version version, struct span descriptor,
                                          struct dotnet_layout *layout);
