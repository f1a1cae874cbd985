// OpenMP regions: plain, after a lambda, nested, and in a function with C linkage.
volatile int sink;

namespace grid
{
void relax(int n)
{
    auto scale = [](int x) __attribute__((noinline))
    {
        return x * sink;
    };
    sink = scale(n);
#pragma omp parallel
    sink = n * 3;
}

void sweep(int n)
{
#pragma omp parallel for
    for (int i = 0; i < n; i++) {
        sink = i;
#pragma omp parallel
        sink = n * 5;
    }
}
} // namespace grid

extern "C" void reduce(int n)
{
#pragma omp parallel
    sink = n * 7;
}
