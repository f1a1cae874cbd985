/* Reads and writes real files, with failures injected into write and fsync by linker wrapping. */
#include "tests/support/random_capture.h"
#include "tests/support/unit.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SAMPLE_COUNT = 50, SHORT_WRITE_SIZE = 7 };

static struct {
    bool inject_short_io; /* every other call is interrupted, and writes are short */
    size_t call_count;
    int write_errno, sync_errno;
    off_t synced_size; /* the file's size at the last sync */
} injection;

static bool inject_errno(int code)
{
    errno = injection.inject_short_io && injection.call_count++ % 2 == 0 ? EINTR : code;
    return errno != 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier)
__typeof__(write) __real_write, __wrap_write;
__typeof__(fsync) __real_fsync, __wrap_fsync;

ssize_t __wrap_write(int fd, const void *bytes, size_t size)
{
    if (inject_errno(injection.write_errno))
        return -1;
    return __real_write(fd, bytes,
                        injection.inject_short_io ? STZ_MIN(size, SHORT_WRITE_SIZE) : size);
}

int __wrap_fsync(int fd)
{
    if (inject_errno(injection.sync_errno))
        return -1;
    injection.synced_size = lseek(fd, 0, SEEK_CUR);
    return __real_fsync(fd);
}
// NOLINTEND(bugprone-reserved-identifier)

static struct stz_writer *create_fd_writer(int fd, bool sync)
{
    struct stz_writer *writer;
    struct stz_writer_options options = {sizeof options, .sync = sync};
    memset(&injection, 0, sizeof injection);
    expect_success(stz_writer_create(stz_sink_from_fd(fd), &options, &writer));
    return writer;
}

static void add_samples(struct stz_writer *writer)
{
    for (uint64_t pc = 0; pc < SAMPLE_COUNT; pc++)
        expect_success(stz_writer_add_sample(writer, &(struct stz_sample){.pcs = &pc, .depth = 1}));
}

static struct stz_reader *open_fd(int fd)
{
    struct stz_input input;
    struct stz_reader *reader;
    expect_success(stz_input_from_fd("file", dup(fd), &input));
    expect_success(stz_reader_open(&input, 1, NULL, &reader));
    return reader;
}

static void assert_unfinished(struct stz_reader *reader, uint64_t samples)
{
    STZ_AUTO(stz_profile) *profile = NULL;
    STZ_AUTO(stz_table) *table = NULL;
    const struct stz_damage *damage;
    expect_success(stz_profile_create(reader, NULL, &profile));
    expect_success(stz_table_create(profile, NULL, &table));
    assert_int_equal(table->totals.samples, samples);
    assert_int_equal(stz_reader_damage(reader, &damage), 1);
    assert_non_null(strstr(damage->what, "still being written"));
}

TEST(writer_retries_short_and_interrupted_writes)
{
    int fd = memfd_create("capture", 0);
    STZ_AUTO(random_capture) *capture = random_capture_create(&(struct rng){0}, SAMPLE_COUNT);
    STZ_AUTO(stz_writer) *writer = create_fd_writer(fd, true);
    injection.inject_short_io = true;
    expect_success(random_capture_write(capture, writer));
    assert_true(injection.call_count > (size_t)injection.synced_size / SHORT_WRITE_SIZE);
    STZ_AUTO(stz_reader) *reader = open_fd(fd);
    check_round_trip(capture, reader);
    close(fd);
}

TEST(full_disk_preserves_flushed_samples)
{
    int fd = memfd_create("capture", 0);
    STZ_AUTO(stz_writer) *writer = create_fd_writer(fd, false);
    add_samples(writer);
    expect_success(stz_writer_flush(writer));
    add_samples(writer);
    injection.write_errno = ENOSPC;
    expect_error(stz_writer_finish(writer), STZ_ERROR_IO, strerror(ENOSPC));
    STZ_AUTO(stz_reader) *reader = open_fd(fd);
    assert_unfinished(reader, SAMPLE_COUNT);
    close(fd);
}

TEST(flush_syncs_on_request_and_sync_failure_is_permanent)
{
    for (int sync = 0; sync < 2; sync++) {
        int fd = memfd_create("capture", 0);
        STZ_AUTO(stz_writer) *writer = create_fd_writer(fd, sync);
        add_samples(writer);
        expect_success(stz_writer_flush(writer));
        assert_int_equal(injection.synced_size, sync ? lseek(fd, 0, SEEK_END) : 0);
        injection.sync_errno = EIO;
        if (sync) {
            expect_error(stz_writer_flush(writer), STZ_ERROR_IO, "cannot sync");
            expect_error(stz_writer_finish(writer), STZ_ERROR_ARGUMENT, "an earlier call failed");
        }
        close(fd);
    }
}

TEST(pipe_is_valid_as_sink_and_rejected_as_input)
{
    int pipe_fds[2];
    assert_int_equal(pipe(pipe_fds), 0);
    STZ_AUTO(stz_writer) *writer = create_fd_writer(pipe_fds[1], true);
    expect_success(stz_writer_finish(writer));
    close(pipe_fds[1]);
    expect_error(stz_input_from_fd("pipe", pipe_fds[0], &(struct stz_input){0}), STZ_ERROR_IO,
                 "not a regular file");
    assert_int_equal(close(pipe_fds[0]), -1);
}

TEST(killed_writer_preserves_flushed_samples)
{
    int fd = memfd_create("capture", 0), status;
    pid_t child = fork();
    if (child == 0) {
        struct stz_writer *writer = create_fd_writer(fd, false);
        add_samples(writer);
        expect_success(stz_writer_flush(writer));
        add_samples(writer);
        raise(SIGKILL);
    }
    assert_true(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGKILL);
    STZ_AUTO(stz_reader) *reader = open_fd(fd);
    assert_unfinished(reader, SAMPLE_COUNT);
    close(fd);
}

TEST(reader_opens_capture_during_writing)
{
    int fd = memfd_create("capture", 0);
    STZ_AUTO(stz_writer) *writer = create_fd_writer(fd, false);
    add_samples(writer);
    expect_success(stz_writer_flush(writer));
    for (uint64_t flushes = 1; flushes <= 3; flushes++) {
        STZ_AUTO(stz_reader) *reader = open_fd(fd);
        add_samples(writer);
        expect_success(stz_writer_flush(writer));
        assert_unfinished(reader, flushes * SAMPLE_COUNT);
    }
    close(fd);
}

TEST(shrinking_or_missing_file_returns_io_error)
{
    int fd = memfd_create("capture", 0);
    char path[sizeof "/proc/self/fd/2147483647"];
    STZ_AUTO(stz_writer) *writer = create_fd_writer(fd, false);
    STZ_AUTO(stz_reader) *reader = NULL;
    STZ_AUTO(stz_profile) *profile = NULL;
    add_samples(writer);
    expect_success(stz_writer_finish(writer));
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    expect_success(stz_reader_open_path(path, NULL, &reader));
    expect_success(stz_profile_create(reader, NULL, &profile));
    assert_int_equal(ftruncate(fd, 10), 0);
    expect_error(stz_table_create(profile, NULL, &(struct stz_table *){NULL}), STZ_ERROR_IO,
                 "it now has 10 bytes");
    expect_error(stz_reader_open_path("no/such.stz", NULL, &(struct stz_reader *){NULL}),
                 STZ_ERROR_IO, "no/such.stz");
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writer_retries_short_and_interrupted_writes),
        cmocka_unit_test(full_disk_preserves_flushed_samples),
        cmocka_unit_test(flush_syncs_on_request_and_sync_failure_is_permanent),
        cmocka_unit_test(pipe_is_valid_as_sink_and_rejected_as_input),
        cmocka_unit_test(killed_writer_preserves_flushed_samples),
        cmocka_unit_test(reader_opens_capture_during_writing),
        cmocka_unit_test(shrinking_or_missing_file_returns_io_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
