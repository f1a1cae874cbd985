// C++ functions in nested scopes, with and without a linkage name from gcc.
#define INLINE inline __attribute__((always_inline))

volatile int sink;

namespace shapes
{
struct Box {
    INLINE void grow(int n)
    {
        sink = n * 3;
    }
};

template <typename Action> __attribute__((noinline)) void repeat(int n, Action action)
{
    while (n--)
        action(n);
}

namespace
{
INLINE void hidden(int n)
{
    sink = n + 9;
}
} // namespace

__attribute__((noinline)) void draw(int count)
{
    repeat(count, [](int n) {
        Box().grow(n);
        hidden(n);
    });
}
} // namespace shapes

void (shapes::Box::*volatile method)(int) = &shapes::Box::grow;
void (*volatile pointer)(int) = shapes::hidden;

int main(int count, char **)
{
    shapes::draw(count);
}
