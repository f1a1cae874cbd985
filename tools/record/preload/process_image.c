/*
 * Attaches to the recorder's shared memory when the library is loaded, and starts the samplers.
 * Each forked child registers as a new process image.
 */
#include "tools/record/preload/cpu_sampler.h"
#include "tools/record/preload/dynamic_symbols.h"
#include "tools/record/preload/environment.h"
#include "tools/record/preload/event_sender.h"
#include "tools/record/preload/workspace.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_MAIN_STACK_SIZE = 1 << 30 };

struct stz_process_image stz_current_image;
STZ_THREAD_LOCAL struct stz_recorded_thread stz_current_thread;

bool stz_image_is_calling_process(void)
{
    return stz_current_image.header && getpid() == stz_current_image.pid;
}

bool stz_image_is_sampling_cpu(void)
{
    return stz_current_image.header && stz_current_image.header->period_ns &&
           stz_image_can_send_events() && stz_image_is_calling_process();
}

/*
 * Maps the shared memory at the /proc path `path`, or returns NULL. The recorder may have exited
 * and its pid may have been reused, so the link's target is checked before the file is opened.
 */
static struct stz_shared_header *map_shared_memory(const char *path)
{
    static const char expected_prefix[] = "/memfd:" STZ_SHARED_MEMORY_NAME " ";
    char link_target[sizeof expected_prefix - 1];
    if (readlink(path, link_target, sizeof link_target) != sizeof link_target ||
        memcmp(link_target, expected_prefix, sizeof link_target) != 0)
        return NULL;
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    struct stat status;
    void *mapping = MAP_FAILED;
    /* The mapping keeps the flock after the close. The recorder detects running targets by it. */
    if (flock(fd, LOCK_SH | LOCK_NB) == 0 && fstat(fd, &status) == 0)
        mapping = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (mapping == MAP_FAILED)
        return NULL;
    madvise(mapping, (size_t)status.st_size, MADV_DONTDUMP);
    return mapping;
}

/* Returns NULL if `path` is NULL or stale, or if its recorder preloaded a different library. */
static struct stz_shared_header *attach_to_recorder(const char *path)
{
    struct stz_shared_header *header = path ? map_shared_memory(path) : NULL;
    Dl_info this_library;
    bool is_expected_library = header && dladdr(&stz_current_image, &this_library) &&
                               strcmp(this_library.dli_fname, header->library_path) == 0;
    return is_expected_library ? header : NULL;
}

/* Returns a flag that is zeroed in forked children, or an ordinary one if that is unsupported. */
static atomic_bool *map_wipe_on_fork_flag(void)
{
    static atomic_bool fallback_flag;
    atomic_bool *flag =
        mmap(NULL, sizeof *flag, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (flag == MAP_FAILED || madvise(flag, sizeof *flag, MADV_WIPEONFORK) != 0)
        return &fallback_flag;
    return flag;
}

/* Takes a new image number, and resets the state that the only thread may have inherited. */
static void register_image(struct stz_shared_header *header)
{
    atomic_bool *is_registered = stz_current_image.is_registered;
    if (!is_registered)
        is_registered = map_wipe_on_fork_flag();
    *is_registered = true;
    stz_current_image =
        (struct stz_process_image){header, ++header->image_count, getpid(), is_registered};
    stz_current_thread.tid = 0;
    stz_current_thread.allocation_buffer = NULL;
    stz_current_thread.sent_name.text[0] = '\0';
    stz_sender_send_thread_name();
}

static void handle_fork_in_child(void)
{
    if (stz_current_image.is_stopped)
        return;
    int saved_errno = errno;
    register_image(stz_current_image.header);
    stz_modules_reset_after_fork();
    stz_workspace_reset_after_fork();
    if (stz_image_is_sampling_cpu())
        stz_cpu_sampler_reset_after_fork();
    errno = saved_errno;
}

static void set_main_stack_bounds(void)
{
    struct rlimit stack_limit = {0};
    getrlimit(RLIMIT_STACK, &stack_limit);
    uint64_t stack_top = (uintptr_t)__libc_stack_end;
    stz_current_thread.stack_low = stack_top - STZ_MIN(stack_limit.rlim_cur, MAX_MAIN_STACK_SIZE);
    stz_current_thread.stack_high = stack_top + sizeof(uint64_t);
}

/* The library is linked with `-z initfirst`, so other libraries' constructors are profiled too. */
__attribute__((constructor(STZ_PRIORITY_ATTACH))) static void
init_library(int argument_count, char **arguments, char **environment)
{
    (void)argument_count, (void)arguments;
    int saved_errno = errno;
    stz_symbols_bind_imports();
    const char *session_path = stz_environment_find_value(environment, STZ_SESSION_VARIABLE);
    struct stz_shared_header *header = attach_to_recorder(session_path);
    if (header) {
        stz_environment_init(session_path);
        set_main_stack_bounds();
        register_image(header);
        stz_modules_init();
        pthread_atfork(NULL, NULL, handle_fork_in_child);
    }
    if (stz_image_is_sampling_cpu())
        stz_cpu_sampler_init();
    errno = saved_errno;
}
