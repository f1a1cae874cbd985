/* Runs the example programs, and checks the capture that the JIT example records of itself. */
#include "tests/buffers/fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char capture_path[] = P_tmpdir "/sampletrie-example-XXXXXX";
static char example_output[256];

/* Runs `program_path` with `capture_path` as its argument, and stores its standard output. */
static void run_example(const char *program_path)
{
    setenv("EXAMPLE", program_path, true);
    setenv("CAPTURE", capture_path, true);
    FILE *pipe = popen("\"$EXAMPLE\" \"$CAPTURE\"", "r");
    example_output[fread(example_output, 1, sizeof example_output - 1, pipe)] = '\0';
    assert_int_equal(pclose(pipe), 0);
}

/* Returns the weight of the samples whose innermost frames are `names`, leaf first. */
static int64_t get_stack_weight(struct stz_query query, bool by_code, const char *const *names)
{
    struct stz_reader *reader;
    struct stz_profile *profile;
    struct stz_trie *trie;
    query.size = sizeof query;
    struct stz_trie_options options = {sizeof options, by_code, .bottom_up = true};
    assert_success(stz_reader_open_path(capture_path, NULL, &reader));
    assert_success(stz_profile_create(reader, &query, &profile));
    assert_success(stz_trie_create(profile, &options, &trie));
    const struct stz_node *node = stz_trie_root(trie);
    for (; node && *names; names++) {
        const struct stz_node *parent = node;
        size_t child_count;
        assert_success(stz_trie_count_children(trie, parent, &child_count));
        for (size_t i = 0; (node = stz_node_child(parent, i)); i++)
            if (strcmp(node->symbol->name, *names) == 0)
                break;
    }
    int64_t weight = node ? node->weight : 0;
    stz_trie_destroy(trie);
    stz_profile_destroy(profile);
    stz_reader_destroy(reader);
    return weight;
}

#define GET_CODE_WEIGHT(query, ...)                                                                \
    get_stack_weight(query, true, (const char *const[]){__VA_ARGS__, NULL})
#define GET_FUNCTION_WEIGHT(query, ...)                                                            \
    get_stack_weight(query, false, (const char *const[]){__VA_ARGS__, NULL})

static const struct stz_query default_query = {0};

static int run_jit(void **state)
{
    (void)state;
    close(mkstemp(capture_path));
    run_example(JIT);
    return 0;
}

static int remove_capture(void **state)
{
    (void)state;
    return unlink(capture_path);
}

static void frameless_leaf_has_caller_only_with_fixup(void **state)
{
    (void)state;
    struct stz_query no_fixup_query = {.no_fixup = true};
    int64_t sample_count = GET_CODE_WEIGHT(default_query, "hash");
    assert_true(sample_count >= 50);
    assert_int_equal(GET_CODE_WEIGHT(default_query, "hash", "parse", "main", "runtime"),
                     sample_count);
    assert_int_equal(GET_CODE_WEIGHT(no_fixup_query, "hash", "main", "runtime"), sample_count);
}

static void reused_address_resolves_to_new_code_and_inlined_function(void **state)
{
    (void)state;
    assert_true(GET_CODE_WEIGHT(default_query, "*render", "main") >= 50);
    assert_true(GET_FUNCTION_WEIGHT(default_query, "hash", "render", "main") >= 50);
}

static struct stz_query create_class_query(const char *const *name)
{
    return (struct stz_query){.classes = {name, 1}, .value = "objects"};
}

static void only_traced_classes_are_sampled(void **state)
{
    (void)state;
    const char *point = "Point", *string = "String", *array = "Array";
    int64_t parse_call_count = GET_FUNCTION_WEIGHT(create_class_query(&string), "parse", "main");
    assert_true(parse_call_count > 0);
    assert_int_equal(GET_FUNCTION_WEIGHT(create_class_query(&point), "parse", "main"),
                     parse_call_count);
    assert_true(GET_FUNCTION_WEIGHT(create_class_query(&point), "render", "main") > 0);
    assert_int_equal(GET_FUNCTION_WEIGHT(create_class_query(&string), "render"), 0);
    assert_int_equal(GET_FUNCTION_WEIGHT(create_class_query(&array), "parse"), 0);
}

static void first_capture_example_prints_tree_for_time_window(void **state)
{
    (void)state;
    run_example(FIRST_CAPTURE);
    assert_string_equal(example_output, "Root 80\n  main 80\n    render 70\n    parse 10\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frameless_leaf_has_caller_only_with_fixup),
        cmocka_unit_test(reused_address_resolves_to_new_code_and_inlined_function),
        cmocka_unit_test(only_traced_classes_are_sampled),
        cmocka_unit_test(first_capture_example_prints_tree_for_time_window),
    };
    return cmocka_run_group_tests(tests, run_jit, remove_capture);
}
