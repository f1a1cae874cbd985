/* Scenarios that allocate and leak known amounts of memory. */
#include "target_program.h"

#include <errno.h>
#include <malloc.h>
#include <stdint.h>

enum { RETAINED_COUNT = 20000 };

static void *volatile last_pointer; /* storing here keeps an allocation from being optimized out */
static void *retained_pointers[RETAINED_COUNT];

/* Keeps the compiler from removing a malloc and free pair. */
NO_IPA static void *escape_pointer(void *pointer)
{
    return pointer;
}

/* Makes 11 allocations of 2,047 bytes in total, and leaks the ones of 1 and 1,024 bytes. */
NO_IPA static void call_every_allocator(void)
{
    last_pointer = malloc(1);
    free(last_pointer = calloc(2, 1));
    last_pointer = realloc(NULL, 4);
    last_pointer = realloc(last_pointer, 8);
    last_pointer = reallocarray(last_pointer, 4, 4);
    last_pointer = realloc(last_pointer, 0);
    free(last_pointer = aligned_alloc(32, 32));
    free(last_pointer = memalign(32, 64));
    free(last_pointer = valloc(128));
    free(last_pointer = pvalloc(256));
    void *pointer;
    assert(posix_memalign(&pointer, 64, 512) == 0);
    free(pointer);
    last_pointer = malloc(1024);
    volatile size_t excessive_size = PTRDIFF_MAX;
    assert(!realloc(last_pointer, excessive_size) && errno == ENOMEM);
    assert(!(last_pointer = malloc(excessive_size)) &&
           !(last_pointer = calloc(excessive_size, excessive_size)));
}

NO_IPA static void *allocate_retained(void *unused)
{
    for (size_t i = 0; i < RETAINED_COUNT; i++)
        retained_pointers[i] = malloc(24);
    return unused;
}

NO_IPA static void *allocate_and_free(void *unused)
{
    for (size_t i = 0; i < 5 * RETAINED_COUNT; i++)
        free(escape_pointer(malloc(100)));
    return unused;
}

NO_IPA static void allocate_in_child(void)
{
    free(retained_pointers[0]); /* must not count as a free of the parent's allocation */
    last_pointer = malloc(77);
}

static void allocate_known_amounts(void)
{
    call_every_allocator();
    pthread_t threads[] = {spawn_thread(allocate_retained), spawn_thread(allocate_and_free),
                           spawn_thread(allocate_and_free)};
    for (size_t i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < RETAINED_COUNT; i++)
        if (i % 4)
            free(retained_pointers[i]);
    if (fork() == 0) {
        allocate_in_child();
        _exit(0);
    }
    await_child();
}

#define DEFINE_ALLOCATOR(name, size)                                                               \
    NO_IPA static void name(int count)                                                             \
    {                                                                                              \
        while (count--)                                                                            \
            free(last_pointer = malloc(size));                                                     \
    }

DEFINE_ALLOCATOR(allocate_small, 16)
DEFINE_ALLOCATOR(allocate_medium, 3000)
DEFINE_ALLOCATOR(allocate_large, 100000)

static void allocate_mixed_sizes(void)
{
    for (int i = 0; i < 1000; i++) {
        allocate_small(2000);
        allocate_medium(10);
        allocate_large(1);
    }
}

/* Waits for standard input, and then makes far more allocations than a buffer can contain. */
static void overflow_buffer(void)
{
    use_cpu_ms(100);
    puts("ready");
    fflush(stdout);
    getchar();
    allocate_small(1000000);
    puts("done");
}

NO_IPA static void *allocate_777_bytes(void)
{
    void *volatile pointer = malloc(777);
    return pointer;
}

static void fork_without_handlers(void)
{
    void *pointer = allocate_777_bytes();
    if (_Fork() == 0) {
        free(pointer);
        allocate_777_bytes();
        _exit(0);
    }
    await_child();
}

static void *allocate_forever(void *unused)
{
    for (;;) {
        void *volatile pointer = malloc(20);
        free(pointer);
    }
    return unused;
}

/* Child processes exit while their threads are writing records, and the parent keeps allocating. */
static void exit_during_allocation(void)
{
    for (int i = 0; i < 20; i++) {
        if (fork() == 0) {
            for (int thread = 0; thread < 3; thread++)
                spawn_thread(allocate_forever);
            usleep(2000);
            _exit(0);
        }
        await_child();
        for (int j = 0; j < 10000; j++)
            free(allocate_777_bytes());
    }
}

DEFINE_MAIN(SCENARIO(fork_without_handlers), SCENARIO(exit_during_allocation),
            SCENARIO(allocate_known_amounts), SCENARIO(allocate_mixed_sizes),
            SCENARIO(overflow_buffer))
