// C++ functions with and without linkage names, inlined and not. It is named, not run.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

volatile int sink;

namespace shop
{
class Cart
{
  public:
    __attribute__((always_inline)) void add(int price)
    {
        sink = price * 3;
    }
    template <typename T> __attribute__((noinline)) T total(T tax, const std::string &name) const
    {
        return tax * name.size() + sink;
    }
};

namespace
{
struct Clerk {
    static __attribute__((always_inline)) inline void scan(int item)
    {
        sink = item * 5;
    }
};

// Inlined, and compiled on its own too. GCC's DWARF spells its argument "long unsigned int".
template <typename T> __attribute__((always_inline)) inline void weigh(T item)
{
    sink = item * 11;
}
} // namespace
} // namespace shop

void (*volatile escaped)(unsigned long);

int main(int count, char **arguments)
{
    shop::Cart cart;
    cart.add(count);
    shop::Clerk::scan(count);
    shop::weigh<unsigned long>(count);
    escaped = shop::weigh<unsigned long>;
    auto wrap = [&](int item) __attribute__((always_inline))
    {
        sink = item * 13;
    };
    wrap(sink);

    std::vector<std::string> words(arguments, arguments + count);
    std::sort(words.begin(), words.end(), [](auto &a, auto &b) { return a.size() < b.size(); });
    std::map<std::string, long> totals;
    for (auto &word : words)
        totals[word] += cart.total<long>(count, word);
    return totals.size();
}
