/* What /proc says of a process. `proc` is from procfs_open, and ids are those of our namespace. */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "base/vector.h"
#include "capture/snapshot.h"

#define FIRST_PID_NAMESPACE 0xeffffffcU /* its inode */

/* /proc; or, if that shows another PID namespace than ours, a private mount that shows ours. */
MUST_USE struct error *procfs_open(int *proc);

/* Whether ours is the first PID namespace, which holds every process of the machine. */
bool procfs_sees_machine(void);

/* A process's root folder, or -1. */
int procfs_open_root(int proc, uint32_t pid);

/* Appends the contents of /proc/PID/NAME. */
MUST_USE struct error *procfs_read(int proc, uint32_t pid, const char *name, struct strbuf *out);

struct process_status {
    char name[TASK_NAME_SIZE];
    uint32_t process;   /* differs from the id that was asked for if that is a thread's */
    uint32_t parent;    /* 0 if it has none that we can see */
    uint32_t inner_pid; /* the id that it knows itself by */
    uint32_t user;
    enum thread_state state; /* of that one thread; never THREAD_RUNNABLE */
    bool ended;              /* all its threads have; it only waits to be reaped */
};

MUST_USE struct error *procfs_status(int proc, uint32_t pid, struct process_status *status);
bool procfs_is_running(int proc, uint32_t pid);
/* False once it has gone, and in the middle of an exec or an exit. */
bool procfs_has_environment(int proc, uint32_t pid);
/* As in struct snapshot; 0 if it cannot be read. */
uint64_t procfs_image(int proc, uint32_t pid);
/* Since the epoch; the present if the process has gone. */
int64_t procfs_start_time(int proc, uint32_t pid);
/* Appends the words that it was started with, which may be any bytes, cut to about `most` bytes. */
void procfs_add_command_line(int proc, uint32_t pid, size_t most, struct strbuf *out);

/* These append, and add nothing for a process that has gone. */
void procfs_list_processes(int proc, u32_vector *pids);
void procfs_list_threads(int proc, uint32_t pid, u32_vector *tids);
void procfs_list_children(int proc, uint32_t pid, u32_vector *pids);

struct process_maps {
    struct strbuf text;
    VECTOR(struct code_mapping) code; /* paths point into `text` */
    uint64_t stack_start, stack_end;  /* of the main thread */
};

/* `maps` must be `{0}`, and deinited even after a failure. */
MUST_USE struct error *procfs_maps(int proc, uint32_t pid, struct process_maps *maps);
/* Fills in the rest of `maps` from its `text`, which it changes. */
void process_maps_parse(struct process_maps *maps);
void process_maps_deinit(struct process_maps *maps);

/* The kernel's name for a mapping, without " (deleted)", and empty if it is anonymous memory. */
struct span mapping_path_clean(struct span path);
