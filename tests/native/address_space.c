/*
 * Tests mapping updates, and which addresses are symbolized with a block. The test program itself
 * serves as the module.
 */
#include "tests/native/fixture.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>

enum { ADDRESS_COUNT = 64, PROCESS_COUNT = 4, STEPS_PER_FORK = 60 };

/* The reference model of one process: the module and offset at each address. */
typedef struct stz_module_address memory_model[ADDRESS_COUNT];

static void apply_mapping(memory_model model, struct stz_mapping mapping)
{
    for (uint64_t i = 0; i < mapping.size; i++)
        model[mapping.address + i] =
            (struct stz_module_address){mapping.module, mapping.module ? mapping.offset + i : 0};
}

static void assert_same_address(struct stz_module_address a, struct stz_module_address b)
{
    assert_int_equal(a.module, b.module);
    assert_int_equal(a.offset, b.offset);
}

TEST(lookups_and_load_records_match_reference_model)
{
    struct fixture *fixture = *state;
    stz_id modules[] = {0, add_module(fixture, "/absent/a"), add_module(fixture, "/absent/b")};
    memory_model model[PROCESS_COUNT + 1] = {0}, loaded_memory[PROCESS_COUNT + 1] = {0};
    unsigned seed = 7;
    stz_id process_count = add_process(fixture);
    for (int64_t time = 1; time < PROCESS_COUNT * STEPS_PER_FORK; time++) {
        stz_id process = 1 + (stz_id)rand_r(&seed) % process_count;
        if (time % STEPS_PER_FORK == 0) {
            process_count = add_process(fixture);
            expect_success(
                stz_address_space_inherit_mappings(fixture->space, process, process_count, time));
            memcpy(model[process_count], model[process], sizeof(memory_model));
        }
        struct stz_mapping mapping = {(uint64_t)rand_r(&seed) % 44, (uint64_t)rand_r(&seed) % 20,
                                      (uint64_t)rand_r(&seed) % 3, modules[rand_r(&seed) % 3]};
        expect_success(stz_address_space_add_mapping(fixture->space, process, time, &mapping));
        apply_mapping(model[process], mapping);
        for (process = 1; process <= process_count; process++)
            for (uint64_t address = 0; address < ADDRESS_COUNT; address++)
                assert_same_address(
                    stz_address_space_resolve_address(fixture->space, process, address),
                    model[process][address]);
    }

    const struct stz_catalog *catalog = finish_and_read_catalog(fixture);
    for (size_t i = 1; i <= catalog->loads.count; i++) {
        const struct stz_load *load = &catalog->loads.rows[i];
        apply_mapping(loaded_memory[load->process],
                      (struct stz_mapping){load->address, load->size, load->offset, load->module});
    }
    for (stz_id process = 1; process <= process_count; process++)
        for (uint64_t address = 0; address < ADDRESS_COUNT; address++)
            assert_same_address(loaded_memory[process][address], model[process][address]);
}

static void add_sample(struct fixture *fixture, stz_id process, int64_t time, uint64_t pc,
                       uint8_t kind)
{
    struct stz_sample sample = {{process}, time, .pcs = &pc, .pc_kinds = &kind, .depth = 1};
    expect_success(stz_writer_add_sample(fixture->writer, &sample));
}

/* Maps the first byte of this program's function `name` at `address`. */
static void map_function(struct fixture *fixture, stz_id process, int64_t time, uint64_t address,
                         const char *name)
{
    struct stz_mapping mapping = {address, 1, .module = add_module(fixture, "/proc/self/exe")};
    expect_success(stz_symbolizer_find_symbol_offset(fixture->symbolizer, mapping.module, name,
                                                     &mapping.offset));
    assert_int_not_equal(mapping.offset, UINT64_MAX);
    expect_success(stz_address_space_add_mapping(fixture->space, process, time, &mapping));
}

static bool has_code(const struct stz_catalog *catalog, const char *name)
{
    for (size_t i = 1; i <= catalog->codes.count; i++)
        if (strcmp(catalog->functions.rows[catalog->codes.rows[i].function].name, name) == 0)
            return true;
    return false;
}

TEST(block_symbolizes_only_mappings_active_in_its_time_range)
{
    struct fixture *fixture = *state;
    stz_id process = add_process(fixture);
    map_function(fixture, process, 1, 0x1000, "stz_writer_create");
    map_function(fixture, process, 5, 0x1000, "stz_writer_destroy");
    add_sample(fixture, process, 10, 0x1000, STZ_PC_EXACT);
    map_function(fixture, process, 15, 0x1000, "stz_writer_finish");
    add_sample(fixture, process, 20, 0x1000, STZ_PC_EXACT);
    expect_success(stz_address_space_add_mapping(fixture->space, process, 25,
                                                 &(struct stz_mapping){0x1000, 1}));

    const struct stz_catalog *catalog = finish_and_read_catalog(fixture);
    assert_false(has_code(catalog, "stz_writer_create"));
    assert_true(has_code(catalog, "stz_writer_destroy"));
    assert_true(has_code(catalog, "stz_writer_finish"));
}

TEST(return_address_is_symbolized_at_its_call_instruction)
{
    struct fixture *fixture = *state;
    stz_id process = add_process(fixture);
    map_function(fixture, process, 0, 0x1000, "stz_writer_create");
    map_function(fixture, process, 0, 0x1001, "stz_writer_destroy");
    map_function(fixture, process, 0, 0x2000, "stz_writer_finish");
    expect_success(stz_address_space_add_return_address(fixture->space, process, 0x2001));
    add_sample(fixture, process, 10, 0x1001, STZ_PC_RETURN);

    const struct stz_catalog *catalog = finish_and_read_catalog(fixture);
    assert_true(has_code(catalog, "stz_writer_create"));
    assert_false(has_code(catalog, "stz_writer_destroy"));
    assert_true(has_code(catalog, "stz_writer_finish"));
}

TEST(kernel_load_is_written_once_per_process_with_kernel_frames)
{
    struct fixture *fixture = *state;
    stz_id user_process = add_process(fixture), kernel_process = add_process(fixture);
    map_function(fixture, STZ_KERNEL_SPACE, 0, 0xffff0000, "stz_writer_create");
    for (int64_t time = 1; time <= 2; time++) {
        add_sample(fixture, user_process, time, 0x1000, STZ_PC_EXACT);
        add_sample(fixture, kernel_process, time, 0xffff0000, STZ_PC_EXACT);
        expect_success(stz_writer_flush(fixture->writer));
    }
    const struct stz_catalog *catalog = finish_and_read_catalog(fixture);
    assert_int_equal(catalog->loads.count, 1);
    assert_int_equal(catalog->loads.rows[1].process, kernel_process);
    assert_true(has_code(catalog, "stz_writer_create"));
}

TEST(kernel_address_is_mapped_only_from_its_mapping_time)
{
    struct fixture *fixture = *state;
    stz_id process = add_process(fixture);
    map_function(fixture, STZ_KERNEL_SPACE, 5, 0xffff0000, "stz_writer_create");
    assert_false(stz_address_space_is_mapped_since(fixture->space, process, 0xffff0000, 4));
    assert_true(stz_address_space_is_mapped_since(fixture->space, process, 0xffff0000, 5));
}

TEST(modules_without_build_id_differ_by_variant_and_origin)
{
    struct fixture *fixture = *state;
    static const struct {
        uint32_t variant;
        enum stz_module_origin origin;
        stz_id expected_id;
        uint32_t expected_level;
    } cases[] = {
        {7, STZ_MODULE_SAVED, 1, STZ_NAMED_NOTHING},
        {0, STZ_MODULE_SAVED, 2, STZ_NAMED_NOTHING},
        {0, STZ_MODULE_LIVE, 3, STZ_NAMED_SYMBOLS},
        {7, STZ_MODULE_SAVED, 1, STZ_NAMED_NOTHING},
    };
    for (size_t i = 0; i < STZ_COUNT_OF(cases); i++) {
        struct stz_module module = {"/proc/self/exe", .variant = cases[i].variant};
        stz_id id;
        uint32_t level;
        expect_success(
            stz_symbolizer_add_module(fixture->symbolizer, &module, cases[i].origin, &id));
        expect_success(stz_symbolizer_get_symbolization_level(fixture->symbolizer, id, &level));
        assert_int_equal(id, cases[i].expected_id);
        assert_int_equal(STZ_MIN(level, STZ_NAMED_SYMBOLS), cases[i].expected_level);
    }
    assert_int_equal(finish_and_read_catalog(fixture)->modules.rows[1].variant, 7);
}

TEST(symbolization_succeeds_after_file_is_truncated)
{
    struct fixture *fixture = *state;
    int program_fd = open("/proc/self/exe", O_RDONLY), copy_fd = memfd_create("program", 0);
    assert_true(sendfile(copy_fd, program_fd, NULL, INT32_MAX) > 0);
    /* Padding makes the file large enough to be read in several chunks. */
    assert_int_equal(ftruncate(copy_fd, lseek(copy_fd, 0, SEEK_END) + (70 << 20)), 0);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy_fd);
    struct stz_mapping mapping = {0x1000, 1, .module = add_module(fixture, path)};
    expect_success(stz_symbolizer_find_symbol_offset(fixture->symbolizer, mapping.module,
                                                     "stz_writer_create", &mapping.offset));
    assert_int_equal(ftruncate(copy_fd, 0), 0);

    stz_id process = add_process(fixture);
    expect_success(stz_address_space_add_mapping(fixture->space, process, 0, &mapping));
    add_sample(fixture, process, 1, 0x1000, STZ_PC_EXACT);
    assert_true(has_code(finish_and_read_catalog(fixture), "stz_writer_create"));
    close(program_fd);
    close(copy_fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(lookups_and_load_records_match_reference_model),
        FIXTURE_TEST(block_symbolizes_only_mappings_active_in_its_time_range),
        FIXTURE_TEST(return_address_is_symbolized_at_its_call_instruction),
        FIXTURE_TEST(kernel_load_is_written_once_per_process_with_kernel_frames),
        FIXTURE_TEST(kernel_address_is_mapped_only_from_its_mapping_time),
        FIXTURE_TEST(modules_without_build_id_differ_by_variant_and_origin),
        FIXTURE_TEST(symbolization_succeeds_after_file_is_truncated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
