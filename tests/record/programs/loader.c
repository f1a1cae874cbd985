/* Scenarios with dlopen, fork and closefrom that have deadlocked or broken other profilers. */
#include "target_program.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>

enum { ITERATION_COUNT = 30 };

static void call_plugin(const char *path, const char *name)
{
    void *library = dlopen(path, RTLD_LAZY);
    assert(library);
    free(((void *(*)(void))dlsym(library, name))());
    dlclose(library);
}

static void *alternate_plugins(void *unused)
{
    for (int i = 0; i < ITERATION_COUNT; i++) {
        call_plugin("./first.so", "first");
        call_plugin("./other.so", "other");
    }
    return unused;
}

static void load_plugins_alternately(void)
{
    alternate_plugins(NULL);
    pthread_t threads[] = {spawn_thread(alternate_plugins), spawn_thread(alternate_plugins)};
    alternate_plugins(NULL);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

static atomic_bool should_stop;

/* A dl_iterate_phdr callback, which runs with the dynamic loader's lock held. */
static int allocate_under_lock(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size, (void)context;
    char *volatile copy = strdup(info->dlpi_name);
    spin_loop(10000);
    free(copy);
    return 0;
}

static void *iterate_phdrs(void *unused)
{
    while (!should_stop)
        dl_iterate_phdr(allocate_under_lock, NULL);
    return unused;
}

NO_IPA static void run_forked_child(void)
{
    void *volatile pointer = malloc(10);
    (void)pointer;
    use_cpu_ms(5);
}

static void fork_during_phdr_iteration(void)
{
    pthread_t thread = spawn_thread(iterate_phdrs);
    for (int i = 0; i < ITERATION_COUNT; i++) {
        if (fork() == 0) {
            run_forked_child();
            _exit(0);
        }
        await_child();
    }
    should_stop = 1;
    pthread_join(thread, NULL);
}

/* Closes every descriptor from 3 on, and checks that the profiler neither opens nor writes one. */
NO_IPA static void reuse_descriptors(void)
{
    closefrom(3);
    for (int fd = 3; fd < 3 + ITERATION_COUNT; fd++) {
        assert(open("scratch", O_RDWR | O_CREAT | O_APPEND, 0600) == fd);
        assert(write(fd, "x", 1) == 1);
        char *volatile copy = strdup("x");
        free(copy);
        use_cpu_ms(3);
    }
    assert(lseek(3, 0, SEEK_END) == ITERATION_COUNT && unlink("scratch") == 0);
}

static void load_cxx_plugin(void)
{
    void *library = dlopen("./operators.so", RTLD_LAZY);
    assert(library && !dlerror());
    pthread_join(spawn_thread((void *(*)(void *))dlsym(library, "exit_thread")), NULL);
    ((void (*)(void))dlsym(library, "catch_bad_alloc"))();
    ((void (*)(void))dlsym(library, "use_operators"))();
}

static void load_plugin_with_operators(void)
{
    ((void (*)(void))dlsym(dlopen("./operators.so", RTLD_NOW), "mix_array_and_scalar_operators"))();
}

DEFINE_MAIN(SCENARIO(load_plugins_alternately), SCENARIO(load_plugin_with_operators),
            SCENARIO(fork_during_phdr_iteration), SCENARIO(reuse_descriptors),
            SCENARIO(load_cxx_plugin))
