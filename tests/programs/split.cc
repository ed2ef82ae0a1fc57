// split.c in C++: two threads, each beneath std::thread, virtual calls and a callback from libc.
#include <cstdlib>
#include <ctime>
#include <thread>

#define SEPARATE __attribute__((noinline))

namespace shop
{

double seconds;
thread_local volatile unsigned long sink;

double cpu_time()
{
    timespec now{};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

inline __attribute__((always_inline)) void spin(unsigned long rounds)
{
    unsigned long value = sink;
    while (rounds--)
        value = value * value + 1;
    sink = value;
}

struct Split {
    SEPARATE virtual void sixty(unsigned long unit)
    {
        spin(6 * unit);
    }
    SEPARATE virtual void thirty(unsigned long unit)
    {
        spin(3 * unit);
    }
    SEPARATE virtual void ten(unsigned long unit)
    {
        spin(unit);
    }
};

int compare(const void *, const void *)
{
    Split split;
    Split *volatile hidden = &split;
    for (unsigned long unit = 12345; cpu_time() < seconds;) {
        unit = 600000 + unit * 7919 % 600011;
        hidden->sixty(unit);
        hidden->thirty(unit);
        hidden->ten(unit);
    }
    return 0;
}

SEPARATE void descend(long depth)
{
    char locals[300];
    __asm__ volatile("" : : "r"(locals) : "memory");
    int pair[2] = {2, 1};
    if (depth > 1)
        descend(depth - 1);
    else
        qsort(pair, 2, sizeof(pair[0]), compare);
    __asm__ volatile("" : : "r"(locals) : "memory");
}

SEPARATE void thread_main(long depth)
{
    descend(depth);
    sink = 0;
}

} // namespace shop

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    shop::seconds = strtod(argv[1], nullptr);
    long depth = strtol(argv[2], nullptr, 10);
    std::thread first(shop::thread_main, depth);
    std::thread second(shop::thread_main, depth);
    first.join();
    second.join();
}
