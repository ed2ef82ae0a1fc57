#include "store/sqlite/rollup.h"

struct error *rollups_drop_before(struct database *database, int64_t time)
{
    /* The inner query reads only the index, which is far smaller than the table. */
    return database_run(database,
                        "DELETE FROM rollups"
                        " WHERE id IN (SELECT id FROM rollups WHERE first_time < ?)",
                        SQL_INT(time));
}
