/*
 * The files of a spool: where they are, who holds them, and how they are written. Not thread-safe.
 *
 * One agent holds a folder, by a lock that ends with its process. Others that are given the same
 * path hold numbered folders inside it. Only regular files of our own user, with names of our own
 * making, are ever read, moved or deleted.
 */
#pragma once

#include "agent/spool_format.h"

enum spool_file_kind {
    SPOOL_FILE_WAITING,
    SPOOL_FILE_PARTIAL, /* being written */
    SPOOL_FILE_DAMAGED,
};

/* It has a name that no other agent makes, and that sorts by age. */
struct spool_file {
    uint64_t time;
    uint32_t writer;
    enum spool_file_kind kind;
    uint64_t size;
    struct batch_header header; /* zero if that could not be read */
};

typedef VECTOR(struct spool_file) spool_file_vector;

struct spool_place {
    const char *path; /* created if need be */
    /*
     * Or NULL. The URL that the profiles are for, if `path` is shared by all servers: each then has
     * a folder in it.
     */
    const char *server;
};

/* `{0}` is a closed one. */
struct spool_folder {
    char *path; /* NULL if closed */
    int fd;
    int top;              /* the folder that was named, which is this one or holds it */
    bool may_be_unproven; /* its server may have yet to take a profile */
};

/* Where this user's spools are unless told. The caller frees it. */
MUST_USE struct error *spool_default_path(char **path);

/*
 * Locks a folder, takes over what ended agents left for the same server, and appends its files,
 * the oldest first. What it has to leave alone, it says.
 */
MUST_USE struct error *spool_folder_open(const struct spool_place *place,
                                         struct spool_folder *folder, spool_file_vector *files);
/* Takes over the files of agents that have ended since, and appends them. */
void spool_folder_adopt(const struct spool_folder *folder, spool_file_vector *files);
void spool_folder_close(struct spool_folder *folder);
bool spool_folder_was_deleted(const struct spool_folder *folder);
/* Its server took a profile, so its URL is no slip: what waits here goes nowhere else. */
void spool_folder_prove(struct spool_folder *folder);

struct spool_name {
    char text[40];
};

struct spool_name spool_file_name(const struct spool_file *file);
/* The file appears whole or not at all. It is not synced. */
MUST_USE struct error *spool_file_write(const struct spool_folder *folder,
                                        const struct spool_file *file, struct span bytes);
/* A descriptor for reading, or -1 with errno set. */
int spool_file_open(const struct spool_folder *folder, const struct spool_file *file);
/* One that is gone already is no fault. */
MUST_USE struct error *spool_file_remove(const struct spool_folder *folder,
                                         const struct spool_file *file);
/* Renames it, and changes its kind. */
MUST_USE struct error *spool_file_set_aside(const struct spool_folder *folder,
                                            struct spool_file *file);
