// Methods that have the same unqualified name, and overloads, each with an inlined call.
static volatile int sink;

static inline __attribute__((always_inline)) void store(int n)
{
    sink = sink * n;
}

namespace
{
struct Parser {
    __attribute__((noinline)) void run()
    {
        store(3);
    }
};
struct Printer {
    __attribute__((noinline)) void run()
    {
        store(5);
    }
};
} // namespace

__attribute__((noinline)) void convert(int n)
{
    store(n);
}
__attribute__((noinline)) void convert(long n)
{
    store(n + 7);
}

int main()
{
    Parser().run();
    Printer().run();
}
