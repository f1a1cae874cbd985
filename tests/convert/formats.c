/* Tests the format table, format detection and stz_import_options.format. */
#include "convert/detect.h"
#include "convert/input_file.h"
#include "util/memory_sink.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include <glob.h>
#include <stdio.h>
#include <unistd.h>

#define DART_MEMBERS "\"functions\":[],\"samples\":[{\"stack\":[0]}]"

/* Imports `path`, discarding the output. `format_name` may be NULL. */
static struct stz_error *import_path(const char *path, const char *format_name)
{
    STZ_SCOPED(stz_memory_sink) capture = {0};
    STZ_AUTO(stz_writer) *writer = NULL;
    assert_null(stz_writer_create(stz_sink_from_memory(&capture), NULL, &writer));
    struct stz_import_options options = {.size = sizeof options, .format = format_name};
    return stz_import(&path, 1, &options, writer, (struct stz_damage_listener){0});
}

static struct stz_error *import_text(const char *text, const char *format_name)
{
    char path[] = "formats-test-XXXXXX";
    int fd = mkstemp(path);
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    close(fd);
    struct stz_error *error = import_path(path, format_name);
    unlink(path);
    return error;
}

/* Takes ownership of `error`. */
static void assert_error(struct stz_error *error, enum stz_error_code code, const char *substring)
{
    assert_non_null(error);
    assert_int_equal(error->code, code);
    if (!strstr(error->message, substring))
        fail_msg("\"%s\" does not contain \"%s\"", error->message, substring);
    stz_error_destroy(error);
}

static void table_rows_are_unique_and_flags_match_callbacks(void **state)
{
    (void)state;
    size_t index = 0;
    for (const struct stz_format *format; (format = stz_format_get_row(index)); index++) {
        const struct stz_format_info *info = stz_format_get_info(index);
        assert_ptr_equal(info, &format->info);
        assert_ptr_equal(stz_format_find_by_name(info->name), format);
        assert_true(*info->description && info->extensions[0][0] == '.');
        bool imports = format->import || format == stz_format_get_capture();
        assert_int_equal(!!(info->flags & STZ_FORMAT_IMPORTS), imports);
        assert_int_equal(format->probe || format->probe_json, imports);
        assert_int_equal(!!(info->flags & STZ_FORMAT_EXPORTS), format->export != NULL);
        for (size_t i = 0; i < index && format->export; i++)
            assert_false(stz_format_get_row(i)->export &&
                         stz_format_get_info(i)->export_format == info->export_format);
    }
    assert_null(stz_format_get_info(index));
}

/* Returns whether `path` imports as `format_name`. If it does, it must be detected as that. */
static bool check_seed(const char *path, const char *format_name)
{
    STZ_AUTO(stz_error) *import_error = import_path(path, format_name);
    if (import_error)
        return false;
    struct stz_import_options options = {.size = sizeof options};
    STZ_SCOPED(stz_input_file) file = {0};
    STZ_AUTO(stz_error) *error = stz_input_file_open(&file, path, &options);
    if (error || strcmp(file.format->info.name, format_name) != 0)
        fail_msg("%s: expected %s, got %s", path, format_name,
                 error ? error->message : file.format->info.name);
    return true;
}

/* Returns the name of the format's fuzz target, which is also that of its corpus directory. */
static const char *get_fuzz_target_name(const char *format_name)
{
    if (strcmp(format_name, "perf") == 0)
        return "perf_data";
    if (strcmp(format_name, "perf-script") == 0)
        return "perf_script";
    if (strcmp(format_name, "pprof-legacy") == 0)
        return "pprof_legacy";
    return strcmp(format_name, "dart") == 0 ? "dart_json" : format_name;
}

static void importable_fuzz_seeds_are_detected_as_their_format(void **state)
{
    (void)state;
    const struct stz_format *format;
    for (size_t i = 0; (format = stz_format_get_row(i)); i++) {
        if (!format->import)
            continue;
        char pattern[PATH_MAX];
        snprintf(pattern, sizeof pattern, "%s/%s/*", CORPUS_DIRECTORY,
                 get_fuzz_target_name(format->info.name));
        glob_t seeds;
        assert_int_equal(glob(pattern, 0, NULL, &seeds), 0);
        size_t imported_count = 0;
        for (size_t seed = 0; seed < seeds.gl_pathc; seed++)
            imported_count += check_seed(seeds.gl_pathv[seed], format->info.name);
        globfree(&seeds);
        assert_true(imported_count > 0);
    }
}

static void format_option_overrides_detection(void **state)
{
    (void)state;
    const char *mostly_words = "one\ntwo\nmain 3\n";
    assert_error(import_text(mostly_words, NULL), STZ_ERROR_UNSUPPORTED, "not recognized");
    assert_null(import_text(mostly_words, "folded"));
    assert_null(import_text("a;b 1\n", NULL));
    assert_error(import_text("a;b 1\n", "dart"), STZ_ERROR_MALFORMED, "JSON");
}

static void every_importer_rejects_text_of_another_format(void **state)
{
    (void)state;
    const struct stz_format_info *info;
    for (size_t i = 0; (info = stz_format_get_info(i)); i++) {
        STZ_AUTO(stz_error) *error =
            import_text("This file contains only a sentence.\n", info->name);
        assert_non_null(error);
    }
}

static void unknown_format_name_lists_valid_names(void **state)
{
    (void)state;
    const char *invalid_names[] = {"unknown", "", "samples" /* has no importer */};
    for (size_t i = 0; i < STZ_COUNT_OF(invalid_names); i++)
        assert_error(import_text("a;b 1\n", invalid_names[i]), STZ_ERROR_ARGUMENT,
                     "expected one of perf, stz, dart, ");
}

static void options_of_previous_version_ignore_format_field(void **state)
{
    (void)state;
    struct stz_import_options options = {.size = offsetof(struct stz_import_options, format),
                                         .format = "unknown"};
    const char *path = "/dev/null";
    STZ_AUTO(stz_reader) *reader = NULL;
    assert_error(stz_import_open(&path, 1, &options, &reader), STZ_ERROR_UNSUPPORTED, "empty");
}

static void json_of_other_tools_is_not_recognized(void **state)
{
    (void)state;
    const char *documents[] = {
        "{\"name\":\"package\",\"type\":\"module\"}", "{\"nodes\":[{\"id\":1}],\"edges\":[]}",
        "[{\"id\":\"X\"," DART_MEMBERS "}]",          "{\"nested\":{" DART_MEMBERS "}}",
        "{\"functions\":null,\"samples\":[]}",        "{\"looks\":\"like;folded\",\"count\": 1\n}",
    };
    for (size_t i = 0; i < STZ_COUNT_OF(documents); i++)
        assert_error(import_text(documents[i], NULL), STZ_ERROR_UNSUPPORTED,
                     "the format of this JSON is not recognized");
    assert_null(import_text("{" DART_MEMBERS "}", NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(table_rows_are_unique_and_flags_match_callbacks),
        cmocka_unit_test(importable_fuzz_seeds_are_detected_as_their_format),
        cmocka_unit_test(format_option_overrides_detection),
        cmocka_unit_test(every_importer_rejects_text_of_another_format),
        cmocka_unit_test(unknown_format_name_lists_valid_names),
        cmocka_unit_test(options_of_previous_version_ignore_format_field),
        cmocka_unit_test(json_of_other_tools_is_not_recognized),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
