/*
 * The socket at which a command's processes hand in their channels as they make them. A search
 * would come too late for the first records, and for all those of a brief process.
 *
 * Any process can connect, and send any file. Closing some files waits for as long as their sender
 * likes, so that is left to a thread that nobody waits for.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

enum {
    DOOR_BACKLOG = 512, /* descriptors in flight count against their user's limit, often 1,024 */
};

struct door;

struct arrival {
    uint32_t pid; /* in our namespace */
    uid_t user;
    int fd; /* a memfd, which the caller closes */
};

/* Puts a new name in our environment, for the command. Call it before there are threads. */
void door_advertise(void);
/* Listens at that name. */
MUST_USE struct error *door_create(struct door **door);
void door_destroy(struct door *door);
DEFINE_POINTER_CLEANUP(struct door, door_destroy)

/* False if none waits. It never blocks. */
bool door_take(struct door *door, struct arrival *arrival);
