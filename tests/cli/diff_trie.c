/* Tests the diff trie and its pruning through the library, because no command prints it. */
#include "tools/report/json_reports.h"

#include <sampletrie/import.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

/* One side of the comparison. */
struct side {
    struct stz_reader *reader;
    struct stz_profile *profile;
};

static struct side import_folded_stacks(const char *folded)
{
    int fd = memfd_create("folded", 0);
    assert_int_equal(write(fd, folded, strlen(folded)), strlen(folded));
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct side side;
    assert_null(stz_import_open((const char *[]){path}, 1, NULL, &side.reader));
    assert_null(stz_profile_create(side.reader, NULL, &side.profile));
    close(fd);
    return side;
}

static void side_deinit(struct side *side)
{
    stz_profile_destroy(side->profile);
    stz_reader_destroy(side->reader);
}

/* `expected` has a line per node, in preorder: depth, name, old and new weight, * if significant.
 */
static void assert_pruned_tree(bool bottom_up, size_t limit, const char *expected)
{
    STZ_SCOPED(side) old =
        import_folded_stacks("main;a;x 6000\nmain;b;x 3000\nmain;removed;x 1000\n");
    STZ_SCOPED(side) new = import_folded_stacks("main;a;x 1210\nmain;b;x 90\nmain;b;y 700\n");
    struct stz_trie_options options = {.size = sizeof options, .bottom_up = bottom_up};
    STZ_SCOPED(stz_trie_adapter) adapter = {0};
    STZ_SCOPED(stz_table_adapter) table = {0};
    struct stz_diff_options diff_options = {.size = sizeof diff_options};
    assert_null(stz_table_adapter_init(&table, new.profile, old.profile, &diff_options));
    assert_null(stz_trie_adapter_init(&adapter, new.profile, &table, &options));
    STZ_SCOPED(stz_pruned_tree) tree = {0};
    assert_null(stz_pruned_tree_init(&tree, &adapter, stz_trie_adapter_get_root(&adapter),
                                     (struct stz_pruning_options){limit}));
    const char *actual = "";
    STZ_EACH (row, &tree.nodes) {
        const struct stz_diff_node *node = row->node;
        assert_int_equal(node->before != NULL, node->weight.before != 0);
        assert_int_equal(node->after != NULL, node->weight.after != 0);
        assert_null(stz_diff_node_child(node, row->child_count));
        actual =
            stz_pool_format_string(&tree.pool, "%s%u %s %d %d%s\n", actual, row->depth,
                                   node->symbol->name, (int)node->weight.before,
                                   (int)node->weight.after, node->weight.significant ? " *" : "");
    }
    assert_string_equal(actual, expected);
}

static void top_down_trie_contains_stacks_of_both_profiles(void **state)
{
    (void)state;
    assert_pruned_tree(false, 0,
                       "0 Root 10000 2000\n"
                       "1 main 10000 2000\n"
                       "2 a 6000 1210\n"
                       "3 x 6000 1210\n"
                       "2 b 3000 790 *\n"
                       "3 y 0 700 *\n"
                       "3 x 3000 90 *\n"
                       "2 removed 1000 0 *\n"
                       "3 x 1000 0 *\n");
}

static void pruning_ranks_nodes_by_larger_percentage(void **state)
{
    (void)state;
    assert_pruned_tree(true, 4,
                       "0 Root 10000 2000\n"
                       "1 x 10000 1300 *\n"
                       "2 a 6000 1210\n"
                       "3 main 6000 1210\n"
                       "1 y 0 700 *\n");
}

/* The growth of `check` is swept across the threshold of significance. */
static void trie_node_and_row_with_equal_weights_get_same_result(void **state)
{
    (void)state;
    STZ_SCOPED(side) old = import_folded_stacks("main;parse 301\nmain;render 300\nmain;check 1\n");
    for (uint32_t comparison = 0; comparison <= STZ_COMPARISON_ABSOLUTE; comparison++) {
        int significant_count = 0, max_count = 40;
        for (int count = 2; count <= max_count; count++) {
            char folded[64];
            snprintf(folded, sizeof folded, "main;parse 301\nmain;render 300\nmain;check %d\n",
                     count);
            STZ_SCOPED(side) new = import_folded_stacks(folded);
            struct stz_diff_options options = {.size = sizeof options, .comparison = comparison};
            STZ_AUTO(stz_diff) *diff = NULL;
            STZ_AUTO(stz_diff_trie) *trie = NULL;
            assert_null(stz_diff_create(old.profile, new.profile, &options, &diff));
            assert_null(stz_diff_trie_create_from_diff(diff, NULL, &trie));
            const struct stz_diff_node *node = stz_diff_trie_root(trie);
            for (size_t depth = 0, child_count; depth < 2; depth++) {
                assert_null(stz_diff_trie_count_children(trie, node, &child_count));
                node = stz_diff_node_child(node, child_count - 1);
            }
            assert_string_equal(node->symbol->name, "check");
            assert_string_equal(diff->changes[0].symbol->name, "check");
            assert_int_equal(node->weight.significant, diff->changes[0].total.significant);
            significant_count += node->weight.significant;
        }
        assert_in_range(significant_count, max_count / 2, max_count - 10);
    }
}

/* A caller of the first release may have left the padding after `by` uninitialized. */
static void options_of_first_release_compare_shares(void **state)
{
    (void)state;
    STZ_SCOPED(side) old = import_folded_stacks("a 1000\nb 1000\n");
    STZ_SCOPED(side) new = import_folded_stacks("a 2000\nb 2000\n");
    struct stz_diff_options options;
    memset(&options, 0xff, sizeof options);
    options.size = 2 * sizeof(size_t);
    options.by = STZ_BY_FUNCTION;
    STZ_AUTO(stz_diff) *diff = NULL;
    assert_null(stz_diff_create(old.profile, new.profile, &options, &diff));
    assert_int_equal(diff->comparison, STZ_COMPARISON_SHARES);
    assert_false(diff->changes[0].self.significant);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(top_down_trie_contains_stacks_of_both_profiles),
        cmocka_unit_test(pruning_ranks_nodes_by_larger_percentage),
        cmocka_unit_test(trie_node_and_row_with_equal_weights_get_same_result),
        cmocka_unit_test(options_of_first_release_compare_shares),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
