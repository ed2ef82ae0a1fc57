/* Why a question selects no profiles, and what would. */
#pragma once

#include "query/scope.h"

RETURNS_ERROR struct error *explain_emptiness(const struct question *question,
                                              const struct scope *scope);
