/* Implements the buffer fixture. Captures are written to a memfd and read back from it. */
#include "tests/buffers/fixture.h"

#include <sys/mman.h>

void assert_success(struct stz_error *error)
{
    if (error)
        fail_msg("%s", error->message);
}

/* Creates a writer with one source and one process, and sets their ids in the drain options. */
static void start_capture(struct fixture *fixture)
{
    fixture->capture_fd = memfd_create("capture", 0);
    assert_success(
        stz_writer_create(stz_sink_from_fd(fixture->capture_fd), NULL, &fixture->writer));
    assert_success(stz_writer_add_source(fixture->writer, &(struct stz_source){"test"},
                                         &fixture->drain_options.source));
    struct stz_process process = {fixture->drain_options.source, 1, STZ_ARCH_X86_64,
                                  sizeof(uint64_t)};
    assert_success(
        stz_writer_add_process(fixture->writer, &process, &fixture->drain_options.process));
}

/* Finishes and destroys the writer, reads its capture with `visitor`, and returns its counts. */
static struct stz_drain_counts read_capture(struct fixture *fixture, struct stz_visitor visitor)
{
    assert_success(stz_writer_finish(fixture->writer));
    stz_writer_destroy(fixture->writer);
    struct stz_input input;
    struct stz_reader *reader;
    assert_success(stz_input_from_fd("capture", fixture->capture_fd, &input));
    assert_success(stz_reader_open(&input, 1, NULL, &reader));
    assert_success(stz_reader_visit(reader, visitor));

    const struct stz_catalog *catalog = stz_reader_catalog(reader);
    struct stz_drain_counts counts = {catalog->sample_count, catalog->free_count};
    for (size_t id = 1; id <= catalog->notes.count; id++) {
        const struct stz_note *note = &catalog->notes.rows[id];
        counts.lost_samples += note->kind == STZ_NOTE_LOST_SAMPLES ? note->count : 0;
        counts.lost_frees += note->kind == STZ_NOTE_LOST_FREES ? note->count : 0;
    }
    stz_reader_destroy(reader);
    return counts;
}

struct fixture fixture_create(struct stz_buffer_options buffer_options, uint32_t timeout_ms)
{
    buffer_options.size = sizeof buffer_options;
    struct fixture fixture = {
        .buffer_size = stz_buffer_size(&buffer_options),
        .drain_options = {sizeof fixture.drain_options, .patience_ms = timeout_ms}};
    void *memory =
        mmap(NULL, fixture.buffer_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(memory, MAP_FAILED);
    assert_success(stz_buffer_init(memory, fixture.buffer_size, &buffer_options, &fixture.buffer));
    start_capture(&fixture);
    assert_success(stz_drain_create(memory, fixture.buffer_size, fixture.writer,
                                    &fixture.drain_options, &fixture.drain));
    return fixture;
}

struct stz_drain_counts fixture_finish(struct fixture *fixture, struct stz_visitor visitor)
{
    assert_success(stz_drain_finish(fixture->drain));
    struct stz_drain_counts counts = read_capture(fixture, visitor);
    assert_memory_equal(&counts, stz_drain_counts(fixture->drain),
                        offsetof(struct stz_drain_counts, rejected_records));
    stz_drain_destroy(fixture->drain);
    munmap(fixture->buffer, fixture->buffer_size);
    return counts;
}

struct stz_drain_counts fixture_dump(const struct fixture *fixture, struct stz_visitor visitor)
{
    struct fixture dump_fixture = *fixture;
    start_capture(&dump_fixture);
    assert_success(stz_drain_dump(fixture->buffer, fixture->buffer_size, dump_fixture.writer,
                                  &dump_fixture.drain_options));
    return read_capture(&dump_fixture, visitor);
}
