/*
 * usage: bench-walk CAPTURE
 *
 * Walks each of the four tries (by function or by code, top-down or bottom-up) twice: across the
 * root's children, and down the heaviest path. Prints the sum of the children's ticks per trie.
 */
#include "bench/programs/program.h"

static int64_t sum_first_level_ticks(struct stz_walker *walker)
{
    int64_t ticks = 0;
    bool has_moved;
    for (check(stz_walker_down(walker, &has_moved)); has_moved;
         has_moved = stz_walker_next_sibling(walker))
        ticks += stz_walker_current(walker)->node_ticks;
    return ticks;
}

static void descend_heaviest_path(struct stz_walker *walker)
{
    for (bool has_moved = true; has_moved;)
        check(stz_walker_down(walker, &has_moved));
}

int main(int argc, char **argv)
{
    require_condition(argc == 2, "usage: bench-walk CAPTURE");
    struct stz_reader *reader;
    struct stz_profile *profile;
    struct stz_walker *walker;
    struct stz_query query = {sizeof query, .value = "samples"};
    check(stz_reader_open_path(argv[1], NULL, &reader));
    check(stz_profile_create(reader, &query, &profile));
    check(stz_walker_create(profile, &walker));
    for (int trie_index = 0; trie_index < 4; trie_index++) {
        struct stz_trie_options options = {sizeof options, .by_code = trie_index % 2,
                                           .bottom_up = trie_index / 2};
        check(stz_walker_reset(walker, &options));
        printf("%" PRId64 "\n", sum_first_level_ticks(walker));
        check(stz_walker_reset(walker, &options));
        descend_heaviest_path(walker);
    }
    stz_walker_destroy(walker);
    stz_profile_destroy(profile);
    stz_reader_destroy(reader);
}
