/*
 * Burns CPU time in stacks of awkward shapes.
 *
 *     shapes SHAPE SECONDS [ARGUMENT]
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))
/* Keeps the call before it from becoming a jump, and `pointer`'s memory from being dropped. */
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static clock_t budget;
static const char *argument = "";

static int running(void)
{
    return clock() < budget;
}

SEPARATE static void leaf(void)
{
    unsigned long value = 3;
    for (int i = 0; i < 300000; i++) {
        value = value * value + 1;
        KEEP(value);
    }
}

SEPARATE static void burn(void)
{
    while (running())
        leaf();
}

SEPARATE static void recurse(long depth, size_t locals)
{
    char *memory = __builtin_alloca(locals);
    memset(memory, 0, locals);
    if (depth > 1)
        recurse(depth - 1, locals);
    else
        burn();
    KEEP(memory);
}

/* ARGUMENT is DEPTHxBYTES. */
static void deep(void)
{
    char *rest;
    long depth = strtol(argument, &rest, 10);
    recurse(depth, strtoul(rest + 1, NULL, 10));
    KEEP(0);
}

static void *deep_in_thread(void *unused)
{
    deep();
    return unused;
}

static void deep_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, deep_in_thread, NULL);
    pthread_join(thread, NULL);
}

static void handler(int number)
{
    burn();
    KEEP(number);
}

SEPARATE static void interrupted(int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    KEEP(0);
}

static void signal_shape(void)
{
    interrupted(0);
}

static void altstack(void)
{
    static char memory[100003];
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof(memory)}, NULL);
    interrupted(SA_ONSTACK);
}

#ifdef __GLIBC__
static void fiber(void)
{
    enum {
        SIZE = 1 << 20
    };
    ucontext_t back;
    ucontext_t there;
    getcontext(&there);
    there.uc_stack.ss_sp =
        mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    there.uc_stack.ss_size = SIZE;
    there.uc_link = &back;
    makecontext(&there, deep, 0);
    swapcontext(&back, &there);
}
#endif

SEPARATE static void vdso(void)
{
    while (running()) {
        struct timespec now;
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
    }
}

SEPARATE static void plt(void)
{
    while (running()) {
        for (int i = 0; i < 100000; i++)
            KEEP(strlen(argument));
    }
}

SEPARATE static void kernel(void)
{
    static char buffer[1 << 20];
    int fd = open("/dev/zero", O_RDONLY);
    while (running() && read(fd, buffer, sizeof(buffer)) > 0)
        ;
    close(fd);
}

/* The compiler can describe this frame only with an expression. */
SEPARATE static void realigned(void)
{
    _Alignas(256) char aligned[256];
    char *sized = __builtin_alloca(strlen(argument) + 1);
    KEEP(aligned);
    KEEP(sized);
    burn();
    KEEP(sized);
}

/* ARGUMENT lists libraries, whose `run` are called in turn; each is unloaded before the next. */
SEPARATE static void libraries(void)
{
    clock_t share = budget;
    char *list = strdup(argument);
    for (char *rest = list, *path; (path = strsep(&rest, ","));) {
        void *library = dlopen(path, RTLD_NOW);
        void (*run)(void) = (void (*)(void))dlsym(library, "run");
        for (budget = clock() + share; running();)
            run();
        dlclose(library);
    }
    free(list);
}

static void add_to_perf_map(const void *code, const char *name)
{
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    printf("%s\n", path);
    FILE *map = strcmp(argument, "unnamed") != 0 ? fopen(path, "a") : NULL;
    if (map) {
        fprintf(map, "%lx 20 %s\n", (unsigned long)code, name);
        fclose(map);
    }
}

SEPARATE static void run_generated(void *code)
{
    /* As a runtime's entry into generated code does, this keeps a frame pointer. */
    KEEP(__builtin_frame_address(0));
    while (running())
        ((void (*)(void))code)();
}

/* ARGUMENT may be "unnamed", "frameless", or "replaced" for other code at the same address later.
 */
SEPARATE static void jit(void)
{
#ifdef __aarch64__
    /* stp x29,x30,[sp,#-32]!; mov x29,sp; mov w0,#0x100000; 1: subs w0,w0,#1; b.ne 1b; ldp; ret */
    unsigned code[] = {0xa9be7bfd, 0x910003fd, 0x52a00200, 0x71000400,
                       0x54ffffe1, 0xa8c27bfd, 0xd65f03c0};
    if (strcmp(argument, "frameless") == 0)
        code[0] = code[1] = code[5] = 0xd503201f;
#else
    /* push %rbp; mov %rsp,%rbp; mov $0x100000,%ecx; 1: dec %ecx; jnz 1b; pop %rbp; ret */
    char code[] = "\x55\x48\x89\xe5\xb9\x00\x00\x10\x00\xff\xc9\x75\xfc\x5d\xc3";
    if (strcmp(argument, "frameless") == 0) {
        memset(code, 0x90, 4);
        code[13] = (char)0x90;
    }
#endif
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof(code));
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
    add_to_perf_map(page, "compiled <on> the fly");
    run_generated(page);
    if (strcmp(argument, "replaced") == 0) {
        add_to_perf_map(page, "recompiled");
        budget *= 2;
        run_generated(page);
    }
}

/* Hand-written, with no rules and no frame, so that its caller cannot be known. */
void bare_loop(void);
#ifdef __aarch64__
__asm__(".text\n.type bare_loop,@function\nbare_loop: stp x19,x20,[sp,#-48]!\n"
        "mov w19,#0x100000; 1: subs w19,w19,#1; b.ne 1b\n"
        "ldp x19,x20,[sp],#48; ret\n.size bare_loop,.-bare_loop");
#else
__asm__(".text\n.type bare_loop,@function\nbare_loop: push %rbx; push %r12; push $0\n"
        "mov $0x100000,%ecx; 1: dec %ecx; jnz 1b\n"
        "pop %rax; pop %r12; pop %rbx; ret\n.size bare_loop,.-bare_loop");
#endif

SEPARATE static void bare(void)
{
    KEEP(__builtin_frame_address(0));
    while (running())
        bare_loop();
}

/* Fills its callers' frames with noise, and so never returns. */
SEPARATE static void garbage(void)
{
    unsigned long *volatile frame = __builtin_frame_address(0);
    unsigned long noise = strtoul(argument, NULL, 10);
    for (int i = 0; i < 16; i++)
        frame[i] = noise = noise * 6364136223846793005UL;
    burn();
    _exit(0);
}

static void *brief_thread(void *unused)
{
    return unused;
}

SEPARATE static void threads(void)
{
    while (running()) {
        pthread_t thread;
        pthread_create(&thread, NULL, brief_thread, NULL);
        pthread_join(thread, NULL);
    }
}

static void *outlive(void *unused)
{
    burn();
    return unused;
}

/* The main thread ends, and another goes on. */
static void orphan(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, outlive, NULL);
    pthread_exit(NULL);
}

SEPARATE static void in_child(void)
{
    burn();
    KEEP(0);
}

static void forked(void)
{
    if (fork() == 0)
        in_child();
    wait(NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } shapes[] = {
        {"burn", burn},
        {"deep", deep},
        {"deep-thread", deep_thread},
        {"signal", signal_shape},
        {"altstack", altstack},
        {"vdso", vdso},
        {"plt", plt},
        {"kernel", kernel},
        {"realigned", realigned},
        {"libraries", libraries},
        {"jit", jit},
        {"bare", bare},
        {"garbage", garbage},
        {"threads", threads},
        {"orphan", orphan},
        {"forked", forked},
#ifdef __GLIBC__
        {"fiber", fiber},
#endif
    };
    if (argc < 3)
        return 2;
    budget = (clock_t)(strtod(argv[2], NULL) * CLOCKS_PER_SEC);
    argument = argc > 3 ? argv[3] : "";
    /* With this set, it says when it is up, and waits for a line before it starts. */
    if (getenv("SHAPES_WAIT") && (write(STDOUT_FILENO, "\n", 1) != 1 || getchar() == EOF))
        return 2;
    for (size_t i = 0; i < sizeof(shapes) / sizeof(shapes[0]); i++) {
        if (strcmp(argv[1], shapes[i].name) == 0) {
            shapes[i].run();
            return 0;
        }
    }
    return 2;
}
