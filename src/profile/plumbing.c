#include "profile/plumbing.h"

/* In these lists, a `*` at the end stands for any rest. */
/* clang-format off */
static const char *const system_modules[] = {
    "libc.so*", "libc-*", "libc.musl*", "ld-*", "libpthread*", "librt*", "libstdc++*", "libc++*",
    "libgcc_s*", "libgomp*", "libuv*", "libjvm.so", "libjli.so", "libcoreclr.so", "[vdso]", NULL};

/* For what is linked statically, or inlined. */
static const char *const system_functions[] = {
    "__*", "_IO_*", "_start", "start_thread", "clone", "clone3", "syscall", "pthread_*", "sem_*",
    "futex_*", "lll_*", "uv_*", "std::*", "core::*", "alloc::*", "<std::*", "<core::*",
    "<alloc::*", "nanosleep", "clock_nanosleep", "usleep", "sleep", "read", "write", "pread",
    "pwrite", "fsync", "fdatasync", "recv", "recvfrom", "recvmsg", "send", "sendto", "sendmsg",
    "connect", "accept", "accept4", "poll", "ppoll", "select", "pselect", "epoll_*", "waitpid",
    "wait4", NULL};

static const char *const go_library[] = {
    "runtime.*", "runtime/*", "internal/*", "syscall.*", "sync.*", "time.*", "os.*", "os/*",
    "net.*", "net/*", "io.*", "bufio.*", "crypto/*", "golang.org/x/sys/*", NULL};

static const char *const jvm_library[] = {"java.*", "javax.*", "jdk.*", "sun.*", NULL};

static const char *const always_idle[] = {
    /* The C library and the kernel. */
    "epoll_wait", "epoll_pwait*", "do_epoll_wait", "ep_poll", "accept", "accept4", "__libc_accept",
    "inet_csk_accept", "unix_accept", "pause", "sigwait*", "sigtimedwait", "__sigtimedwait",
    "do_sigtimedwait", "sigsuspend", "pthread_join", "__pthread_clockjoin_ex", "std::thread::join*",
    /* Go's scheduler. */
    "runtime.findRunnable", "runtime.findrunnable", "runtime.stopm", "runtime.stoplockedm",
    "runtime.sysmon", "runtime.templateThread", "runtime.notetsleepg",
    /* Python, Ruby, Java and .NET. */
    "Thread.join", "BaseServer.serve_forever", "BaseEventLoop._run_once", "Thread#join",
    "java.lang.Thread.join", "java.util.concurrent.ThreadPoolExecutor.getTask",
    "java.util.concurrent.ForkJoinPool.awaitWork", "java.lang.ref.ReferenceQueue.remove",
    "JVM_WaitForReferencePendingList",
    "System.Threading.LowLevelLifoSemaphore.Wait", "System.Threading.Thread.Join", NULL};

static const char *const idle_in_a_loop[] = {
    "pthread_cond_wait*", "pthread_cond_timedwait*", "pthread_cond_clockwait*", "__pthread_cond_*",
    "___pthread_cond_*", "sem_wait*", "sem_timedwait*", "__new_sem_wait*", "std::condition_variable::*",
    "std::sync::mpsc::*", "Queue.get", "Event.wait", "_worker", "Thread::Queue#pop",
    "Thread::SizedQueue#pop", "java.util.concurrent.LinkedBlockingQueue.take",
    "java.util.concurrent.ArrayBlockingQueue.take", "java.lang.Object.wait*", NULL};
/* clang-format on */

static bool is_among(struct span text, const char *const *list)
{
    for (; *list; list++) {
        if (**list != *text.data)
            continue;
        struct span item = span_of(*list);
        bool is_prefix = span_ends_with(item, "*");
        item.length -= is_prefix;
        if (span_equal(
                (struct span){text.data, is_prefix ? MIN(text.length, item.length) : text.length},
                item))
            return true;
    }
    return false;
}

static bool is_managed_library(enum frame_kind kind, struct span name, struct span file)
{
    switch (kind) {
    case FRAME_PYTHON:
        return span_starts_with(file, "<frozen") ||
               (strstr(file.data, "/lib/python3") && !strstr(file.data, "-packages/")) ||
               (strstr(file.data, "/lib64/python3") && !strstr(file.data, "-packages/"));
    case FRAME_RUBY:
        return !file.length || span_starts_with(file, "<internal:") ||
               (strstr(file.data, "/lib/ruby/") && !strstr(file.data, "/gems/"));
    case FRAME_JAVASCRIPT:
        return !file.length || span_starts_with(file, "node:");
    case FRAME_JAVA:
        return is_among(name, jvm_library);
    case FRAME_DOTNET:
        return span_starts_with(name, "System.") || span_starts_with(name, "Interop") ||
               span_starts_with(name, "IL_STUB");
    default:
        return !file.length;
    }
}

static bool is_native_library(struct span name, struct span file, struct span module)
{
    const char *slash = strrchr(module.data, '/');
    bool is_go = span_ends_with(file, ".go") || span_ends_with(file, ".s");
    return is_among(slash ? span_of(slash + 1) : module, system_modules) ||
           is_among(name, is_go ? go_library : system_functions);
}

static enum standing standing_of(const struct profile *profile, const struct frame *frame)
{
    struct span name = profile_string(profile, frame->name);
    struct span file = profile_string(profile, frame->file);
    if (frame->kind == FRAME_MARKER)
        return STANDING_MARKER;
    if (frame->kind == FRAME_KERNEL)
        return STANDING_KERNEL;
    if (frame->kind < FRAME_MARKER)
        return is_native_library(name, file, profile_string(profile, frame->module))
                   ? STANDING_NATIVE_LIBRARY
                   : STANDING_NATIVE;
    /* A collector's own threads are native ones, under its marker. */
    if (span_is(name, MARKER_GC))
        return STANDING_NATIVE;
    /* Such as "[runtime]" and "[stub]". */
    if (span_starts_with(name, "[") || is_managed_library(frame->kind, name, file))
        return STANDING_MANAGED_LIBRARY;
    return STANDING_MANAGED;
}

struct frame_role frame_role_of(const struct profile *profile, const struct frame *frame)
{
    struct span name = profile_string(profile, frame->name);
    struct frame_role role = {
        .standing = (uint8_t)standing_of(profile, frame),
        .is_managed = frame->kind > FRAME_MARKER,
        .is_block = frame->kind == FRAME_RUBY && span_starts_with(name, "block "),
        .is_gap = span_is(name, MARKER_TRUNCATED),
    };
    if (!standing_is_own(role.standing))
        role.idleness = is_among(name, always_idle)      ? IDLE_ALWAYS
                        : is_among(name, idle_in_a_loop) ? IDLE_IN_A_LOOP
                                                         : IDLE_NOT;
    return role;
}

bool module_is_library(struct span module)
{
    return span_ends_with(module, ".so") || strstr(module.data, ".so.") ||
           span_is(module, "[vdso]");
}
