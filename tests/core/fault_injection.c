/*
 * Fails each allocation, write and read in turn. Each failure must return an error, leak nothing,
 * and leave later results correct.
 */
#include "tests/support/random_capture.h"
#include "tests/support/run_all_reports.h"
#include "tests/support/unit.h"

#include <stdatomic.h>
#include <unistd.h>

enum { SEED = 11, SAMPLE_COUNT = 14, BLOCK_SAMPLES = 7, ALL_OPTION_BITS = 15 };

/* Fails call number `failing_call`, from 1, and if `is_persistent` all later calls too. */
struct fault {
    size_t failing_call;
    bool is_persistent;
    atomic_size_t call_count, live_blocks;
};

static bool should_fail_call(struct fault *fault)
{
    size_t call = ++fault->call_count;
    return fault->failing_call &&
           (call == fault->failing_call || (fault->is_persistent && call > fault->failing_call));
}

static void arm_fault(struct fault *fault, size_t failing_call, bool is_persistent)
{
    set_failure_context("call %zu fails, persistent %d", failing_call, is_persistent);
    fault->failing_call = failing_call;
    fault->is_persistent = is_persistent;
    fault->call_count = 0;
}

static void *reallocate_with_faults(void *context, void *block, size_t size)
{
    struct fault *fault = context;
    if (!size) {
        fault->live_blocks -= block != NULL;
        free(block);
        return NULL;
    }
    if (should_fail_call(fault))
        return NULL;
    fault->live_blocks += !block;
    return realloc(block, size);
}

/* Repeats `run_case`, failing each call in turn, until it returns that no fault was triggered. */
static void fail_each_call(bool (*run_case)(const void *context, size_t failing_call,
                                            bool is_persistent),
                           const void *context, size_t *fault_count)
{
    for (int is_persistent = 0; is_persistent < 2; is_persistent++)
        for (size_t failing_call = 1; run_case(context, failing_call, is_persistent);
             failing_call++)
            ++*fault_count;
}

static void print_fault_count(size_t fault_count)
{
    assert_true(fault_count > 0);
    print_message("%zu faults\n", fault_count);
}

static struct random_capture *create_test_capture(void)
{
    struct random_capture *capture = random_capture_create(&(struct rng){SEED}, SAMPLE_COUNT);
    capture->options.block_samples = BLOCK_SAMPLES;
    return capture;
}

/* `file` must be a prefix of the complete capture; corruption.c tests that a prefix opens. */
static void check_partial_output(const struct random_capture *capture,
                                 const struct stz_memory_sink *file)
{
    STZ_SCOPED(stz_memory_sink) complete_file = {0};
    random_capture_save(capture, &complete_file);
    EXPECT(file->bytes.count <= complete_file.bytes.count);
    EXPECT(!file->bytes.count ||
           !memcmp(file->bytes.items, complete_file.bytes.items, file->bytes.count));
}

static bool write_expecting_error(const struct random_capture *capture, struct stz_sink sink,
                                  struct stz_allocator allocator, enum stz_error_code code,
                                  const char *message_part)
{
    STZ_AUTO(stz_writer) *writer = NULL;
    struct stz_writer_options options = capture->options;
    options.allocator = allocator;
    struct stz_error *error = stz_writer_create(sink, &options, &writer);
    if (!error && !(error = random_capture_write(capture, writer)))
        return false;
    expect_error(error, code, message_part);
    if (writer) {
        expect_error(stz_writer_add_sample(writer, &(struct stz_sample){0}), STZ_ERROR_ARGUMENT,
                     "an earlier call failed");
        expect_error(stz_writer_finish(writer), STZ_ERROR_ARGUMENT, "an earlier call failed");
    }
    return true;
}

static bool write_with_allocation_fault(const void *capture, size_t failing_call,
                                        bool is_persistent)
{
    STZ_SCOPED(stz_memory_sink) file = {0};
    struct fault fault = {0};
    arm_fault(&fault, failing_call, is_persistent);
    bool failed = write_expecting_error(capture, stz_sink_from_memory(&file),
                                        (struct stz_allocator){reallocate_with_faults, &fault},
                                        STZ_ERROR_MEMORY, "out of memory");
    EXPECT(failed == (fault.call_count >= failing_call) && fault.live_blocks == 0);
    check_partial_output(capture, &file);
    return failed;
}

TEST(writer_survives_failure_of_each_allocation)
{
    STZ_AUTO(random_capture) *capture = create_test_capture();
    size_t fault_count = 0;
    fail_each_call(write_with_allocation_fault, capture, &fault_count);
    print_fault_count(fault_count);
}

struct device {
    struct stz_memory_sink file;
    struct fault fault;
};

static struct stz_error *write_to_device(void *context, const void *bytes, size_t size)
{
    struct device *device = context;
    bool fails = should_fail_call(&device->fault);
    append_bytes(&device->file, bytes, fails ? size / 2 : size);
    return fails ? stz_error_create(STZ_ERROR_IO, "the disk is full") : NULL;
}

static bool write_to_full_disk(const void *capture, size_t failing_call, bool is_persistent)
{
    struct device device = {0};
    struct fault no_fault = {0};
    arm_fault(&device.fault, failing_call, is_persistent);
    bool failed = write_expecting_error(capture, (struct stz_sink){write_to_device, NULL, &device},
                                        (struct stz_allocator){reallocate_with_faults, &no_fault},
                                        STZ_ERROR_IO, "the disk is full");
    EXPECT(failed == (device.fault.call_count == failing_call) && no_fault.live_blocks == 0);
    check_partial_output(capture, &device.file);
    stz_memory_sink_deinit(&device.file);
    return failed;
}

TEST(writer_survives_failure_of_each_write)
{
    STZ_AUTO(random_capture) *capture = create_test_capture();
    size_t fault_count = 0;
    fail_each_call(write_to_full_disk, capture, &fault_count);
    print_fault_count(fault_count);
}

/* Opens `file`, as two inputs if `variant` is 1, and runs one report. */
struct job {
    const struct stz_memory_sink *file;
    report_function *report; /* NULL to inject the faults into opening */
    uint32_t variant;
    bool fails_reads; /* instead of allocations */
    uint64_t digest;
};

struct run {
    const struct job *job;
    struct fault memory, reads;
    size_t close_count;
    struct stz_reader *reader;
    struct stz_profile *profile;
};

static struct stz_error *read_file(void *context, uint64_t offset, void *bytes, size_t size)
{
    struct run *run = context;
    if (should_fail_call(&run->reads))
        return stz_error_create(STZ_ERROR_IO, "bad sector");
    memcpy(bytes, run->job->file->bytes.items + offset, size);
    return NULL;
}

static void close_file(void *run)
{
    ((struct run *)run)->close_count++;
}

static struct stz_error *open_profile(struct run *run)
{
    uint32_t variant = run->job->variant;
    struct stz_input input = {"faulty", run->job->file->bytes.count, read_file, close_file, run};
    struct stz_reader_options options = {
        sizeof options, variant & 1, {reallocate_with_faults, &run->memory}};
    struct stz_query query = {sizeof query, .live = variant == 1,
                              .thread_count = variant % 4 ? 1 : 3};
    STZ_TRY(stz_reader_open((struct stz_input[]){input, input}, variant == 1 ? 2 : 1, &options,
                            &run->reader));
    return stz_profile_create(run->reader, &query, &run->profile);
}

static void close_profile(struct run *run)
{
    stz_profile_destroy(run->profile);
    stz_reader_destroy(run->reader);
    EXPECT(run->memory.live_blocks == 0 && run->close_count == (run->job->variant == 1 ? 2 : 1));
}

/* After a report fails, running it again on the same profile must give the correct result. */
static bool run_job(const void *context, size_t failing_call, bool is_persistent)
{
    const struct job *job = context;
    struct run run = {job};
    struct fault *fault = job->fails_reads ? &run.reads : &run.memory;
    uint64_t digest = 0;
    if (job->report)
        expect_success(open_profile(&run));
    arm_fault(fault, failing_call, is_persistent);
    struct stz_error *error =
        job->report ? job->report(run.profile, job->variant, &digest) : open_profile(&run);
    bool was_triggered = fault->call_count >= failing_call;
    EXPECT(was_triggered == (error != NULL));
    if (error)
        expect_error(error, job->fails_reads ? STZ_ERROR_IO : STZ_ERROR_MEMORY,
                     job->fails_reads ? "bad sector" : "out of memory");
    fault->failing_call = digest = 0;
    if (job->report) {
        expect_success(job->report(run.profile, job->variant, &digest));
        EXPECT(digest == job->digest && count_damage(run.reader) == 0);
    }
    close_profile(&run);
    return was_triggered;
}

static void fail_job(struct job job, size_t *fault_count)
{
    struct run run = {&job};
    expect_success(open_profile(&run));
    if (job.report)
        expect_success(job.report(run.profile, job.variant, &job.digest));
    close_profile(&run);
    for (size_t failing_call = 1; run_job(&job, failing_call, job.variant % 3 == 0);
         failing_call += INSTRUMENTED ? 3 : 1)
        ++*fault_count;
}

static void fail_jobs(bool fails_reads)
{
    static const uint32_t variants[] = {STZ_BY_POSITION, ALL_OPTION_BITS};
    STZ_AUTO(random_capture) *capture = create_test_capture();
    STZ_SCOPED(stz_memory_sink) file = {0};
    size_t fault_count = 0;
    random_capture_save(capture, &file);
    for (uint32_t variant = 0; variant < 2; variant++) {
        fail_job((struct job){&file, NULL, variant, fails_reads}, &fault_count);
        for (size_t i = 0; i < REPORT_COUNT; i++)
            fail_job((struct job){&file, all_reports[i], variants[variant], fails_reads},
                     &fault_count);
    }
    print_fault_count(fault_count);
}

TEST(reports_survive_failure_of_each_allocation)
{
    fail_jobs(false);
}

static void *reallocate_slowly(void *context, void *block, size_t size)
{
    if (size)
        usleep(1);
    return reallocate_with_faults(context, block, size);
}

/* A pause in every allocation makes the threads overlap, even on one processor. */
TEST(reports_with_slow_allocator_have_no_race)
{
    STZ_AUTO(random_capture) *capture =
        random_capture_create(&(struct rng){SEED}, MAX_RANDOM_SAMPLES / 2);
    STZ_SCOPED(stz_memory_sink) file = {0};
    capture->options.block_samples = BLOCK_SAMPLES;
    random_capture_save(capture, &file);
    for (size_t i = 0; i < REPORT_COUNT; i++) {
        uint64_t digests[2] = {0};
        for (int parallel = 0; parallel < 2; parallel++) {
            struct run run = {0};
            struct stz_input input =
                stz_input_from_memory("slow", file.bytes.items, file.bytes.count);
            struct stz_reader_options options = {
                sizeof options,
                false,
                {parallel ? reallocate_slowly : reallocate_with_faults, &run.memory}};
            struct stz_query query = {sizeof query, .thread_count = parallel ? 4 : 1};
            expect_success(stz_reader_open(&input, 1, &options, &run.reader));
            expect_success(stz_profile_create(run.reader, &query, &run.profile));
            expect_success(all_reports[i](run.profile, ALL_OPTION_BITS, &digests[parallel]));
            stz_profile_destroy(run.profile);
            stz_reader_destroy(run.reader);
            assert_int_equal(run.memory.live_blocks, 0);
        }
        assert_int_equal(digests[0], digests[1]);
    }
}

TEST(reports_survive_failure_of_each_read)
{
    fail_jobs(true);
}

int main(int argc, char **argv)
{
    if (argc == 2)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writer_survives_failure_of_each_allocation),
        cmocka_unit_test(writer_survives_failure_of_each_write),
        cmocka_unit_test(reports_survive_failure_of_each_allocation),
        cmocka_unit_test(reports_with_slow_allocator_have_no_race),
        cmocka_unit_test(reports_survive_failure_of_each_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
