/* The tables, and the format's version. */
#pragma once

#include "store/sqlite/database.h"

/*
 * Sets a writable connection up for durable commits, and brings the database to the current format
 * in one transaction. A newer format, or another program's database, is refused unchanged.
 */
MUST_USE struct error *schema_prepare(struct database *database);
/* Fails unless the database is a store that schema_prepare would take. It changes nothing. */
MUST_USE struct error *schema_check(struct database *database);
