// C++ allocations and stack unwinding. Built as a program, or as a library that loader.c loads.
#include "target_program.h"

#include <cstdint>
#include <new>

#ifdef REPLACE_NEW
static int replaced_call_count;

void *operator new(size_t size)
{
    replaced_call_count++;
    void *pointer = malloc(size);
    return pointer ? pointer : throw std::bad_alloc();
}
#endif

#ifdef OFFSET_POINTERS // free, or any other operator delete, would crash on these pointers
enum { POINTER_OFFSET = 16 };

void *operator new(size_t size)
{
    return static_cast<char *>(malloc(size + POINTER_OFFSET)) + POINTER_OFFSET;
}

void operator delete(void *pointer) noexcept
{
    free(static_cast<char *>(pointer) - POINTER_OFFSET);
}

extern "C" NO_IPA void mix_array_and_scalar_operators()
{
    // The standard library's array forms call the scalar operators, which are defined above.
    operator delete[](operator new(100));
    operator delete(operator new[](200));
}
#endif

static void *volatile last_pointer;

// Makes 5 allocations of 496 bytes in total, and leaks the one of 256 bytes.
extern "C" NO_IPA void use_operators()
{
    const std::align_val_t alignment{128};
    operator delete(last_pointer = operator new(16), 16);
    operator delete[](last_pointer = operator new[](32));
    operator delete(last_pointer = operator new(64, std::nothrow), std::nothrow);
    last_pointer = operator new[](128, alignment);
    assert(reinterpret_cast<uintptr_t>(last_pointer) % 128 == 0);
    operator delete[](last_pointer, alignment);
    last_pointer = new char[256];
#ifdef REPLACE_NEW
    assert(replaced_call_count == 4);
#endif
}

extern "C" void catch_bad_alloc()
{
    volatile size_t excessive_size = PTRDIFF_MAX;
    assert(!operator new(excessive_size, std::nothrow));
    try {
        last_pointer = operator new(excessive_size);
    } catch (const std::bad_alloc &) {
        puts("caught");
    }
}

// pthread_exit unwinds the stack, which must run the destructor.
extern "C" void *exit_thread(void *)
{
    struct Guard {
        ~Guard()
        {
            puts("unwound");
        }
    } guard;
    use_cpu_ms(50);
    pthread_exit(nullptr);
}

int main()
{
    catch_bad_alloc();
#ifdef REPLACE_NEW
    replaced_call_count = 0;
#endif
    use_operators();
}
