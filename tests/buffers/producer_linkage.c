/* Calls every producer function in a program that is linked without zstd and protobuf-c. */
#include "tests/buffers/fixture.h"

#include <ucontext.h>

static void producer_functions_link_without_dependencies(void **state)
{
    (void)state;
    static uint64_t memory[1024];
    struct stz_buffer_options options = {sizeof options, .slots = 8, .class_count = 1};
    struct stz_buffer *buffer;
    assert_true(stz_buffer_size(&options) <= sizeof memory);
    assert_null(stz_buffer_init(memory, sizeof memory, &options, &buffer));

    struct stz_sample sample = {0};
    stz_sample_from_signal(&(ucontext_t){0}, &(struct stz_stack_walk){0}, &sample);
    stz_sample_from_frame(NULL, &(struct stz_stack_walk){0}, &sample);
    stz_buffer_ignore_sample(buffer);
    assert_true(stz_buffer_add_sample(buffer, &sample, NULL));
    assert_true(stz_buffer_add_free(buffer, &(struct stz_free){.serial = 1}, NULL));
    assert_true(stz_buffer_trace_class(buffer, 0, true));
    assert_true(stz_buffer_traces_class(buffer, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(producer_functions_link_without_dependencies)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
