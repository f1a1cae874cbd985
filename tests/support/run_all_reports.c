/* One function for each public report. */
#include "tests/support/run_all_reports.h"

#include "tests/support/random.h"

enum { MAX_NODES = 5000, MAX_SAMPLES = 20000, MAX_BUCKETS = 7, MAX_LANES = 2 };

static void digest_row(uint64_t *digest, const char *name, int64_t number)
{
    *digest = splitmix64(*digest + (uint64_t)number);
    for (; *name; name++)
        *digest = splitmix64(*digest + (uint8_t)*name);
}

static struct stz_error *report_table(struct stz_profile *profile, uint32_t variant,
                                      uint64_t *digest)
{
    STZ_AUTO(stz_table) *table = NULL;
    struct stz_table_options options = {sizeof options, variant % (STZ_BY_LABEL + 1)};
    STZ_TRY(stz_table_create(profile, &options, &table));
    int64_t sum = 0;
    for (size_t i = 0; i < table->count; i++) {
        sum += table->rows[i].self;
        digest_row(digest, table->rows[i].symbol->name, table->rows[i].total);
    }
    EXPECT(sum == table->totals.weight);
    return NULL;
}

static bool matches_all(void *context, const struct stz_symbol *function)
{
    (void)context;
    return function->name != NULL;
}

static struct stz_error *report_calls(struct stz_profile *profile, uint32_t variant,
                                      uint64_t *digest)
{
    (void)variant;
    STZ_AUTO(stz_calls) *calls = NULL;
    STZ_TRY(stz_calls_create(profile, (struct stz_matcher){matches_all}, &calls));
    for (size_t i = 0; i < calls->count; i++)
        digest_row(digest, calls->calls[i].callee->name, calls->calls[i].weight);
    return NULL;
}

static struct stz_error *report_timeline(struct stz_profile *profile, uint32_t variant,
                                         uint64_t *digest)
{
    STZ_AUTO(stz_timeline) *timeline = NULL;
    STZ_TRY(stz_timeline_create(profile, 1 + variant % MAX_BUCKETS, MAX_LANES, &timeline));
    EXPECT(timeline->lane_count <= MAX_LANES);
    int64_t sum = 0;
    for (size_t i = 0; i < timeline->bucket_count; i++) {
        sum += timeline->all.buckets[i];
        digest_row(digest, "", sum);
    }
    EXPECT(sum == timeline->all.weight);
    return NULL;
}

static struct stz_trie_options get_trie_options(uint32_t bits)
{
    return (struct stz_trie_options){sizeof(struct stz_trie_options), bits & 1, bits & 2,
                                     bits % (STZ_TAGS_VM_USER + 1),   bits & 4, bits & 8};
}

static struct stz_error *report_trie(struct stz_profile *profile, uint32_t variant,
                                     uint64_t *digest)
{
    STZ_AUTO(stz_trie) *trie = NULL;
    struct stz_trie_options options = get_trie_options(variant);
    STZ_TRY(stz_trie_create(profile, &options, &trie));
    const struct stz_node *node = stz_trie_root(trie);
    int64_t sum = 0;
    for (size_t count = 0; node && count < MAX_NODES; count++) {
        if (!options.bottom_up || node->depth == 1)
            sum += node->self;
        digest_row(digest, node->symbol->name, node->total);
        STZ_TRY(stz_trie_step(trie, false, &node));
    }
    EXPECT(node || sum == stz_trie_totals(trie)->weight);
    return NULL;
}

static struct stz_error *report_walk(struct stz_profile *profile, uint32_t variant,
                                     uint64_t *digest)
{
    STZ_AUTO(stz_walker) *walker = NULL;
    struct stz_trie_options options = get_trie_options(variant);
    STZ_TRY(stz_walker_create(profile, &walker));
    STZ_TRY(stz_walker_reset(walker, &options));
    for (bool moved = true; moved;) {
        stz_walker_next_sibling(walker);
        digest_row(digest, stz_walker_current(walker)->name,
                   stz_walker_current(walker)->exclusive_ticks);
        STZ_TRY(stz_walker_down(walker, &moved));
    }
    return NULL;
}

static struct stz_error *report_stacks(struct stz_profile *profile, uint32_t variant,
                                       uint64_t *digest)
{
    STZ_AUTO(stz_stacks) *stacks = NULL;
    struct stz_stacks_options options = {sizeof options, variant & 1, variant & 2,
                                         (variant & 6) == 6};
    STZ_TRY(stz_stacks_create(profile, &options, &stacks));
    const struct stz_location *locations;
    stz_stacks_locations(stacks, &locations);
    int64_t sum = 0;
    for (size_t i = 0; i < stz_stacks_count(stacks); i++) {
        struct stz_stack stack = stz_stacks_get(stacks, i);
        sum += stack.weight;
        digest_row(digest, locations[stack.locations[0]].lines->function->name, stack.weight);
    }
    EXPECT(sum == stz_stacks_totals(stacks)->weight);
    return NULL;
}

/* Compares the profile with itself, so no row may change. */
static struct stz_error *report_diff(struct stz_profile *profile, uint32_t variant,
                                     uint64_t *digest)
{
    STZ_AUTO(stz_diff) *diff = NULL;
    struct stz_diff_options options = {sizeof options, variant % (STZ_BY_LABEL + 1)};
    STZ_TRY(stz_diff_create(profile, profile, &options, &diff));
    for (size_t i = 0; i < diff->count; i++) {
        const struct stz_change *change = &diff->changes[i];
        EXPECT(change->self.before == change->self.after && !change->self.significant);
        digest_row(digest, change->symbol->name, change->total.after);
    }
    return NULL;
}

static struct stz_error *report_diff_trie(struct stz_profile *profile, uint32_t variant,
                                          uint64_t *digest)
{
    STZ_AUTO(stz_diff_trie) *trie = NULL;
    struct stz_trie_options options = get_trie_options(variant);
    STZ_TRY(stz_diff_trie_create(profile, profile, &options, &trie));
    for (const struct stz_diff_node *node = stz_diff_trie_root(trie); node;
         node = stz_diff_node_child(node, 0)) {
        EXPECT(node->weight.before == node->weight.after && !node->weight.significant);
        digest_row(digest, node->symbol->name, node->weight.after);
        STZ_TRY(stz_diff_trie_count_children(trie, node, &(size_t){0}));
    }
    return NULL;
}

struct visit_state {
    struct stz_profile *profile;
    uint64_t *digest;
};

static struct stz_error *digest_leaf(void *context, const struct stz_sample *sample)
{
    const struct visit_state *visit = context;
    struct stz_location location;
    struct stz_frame leaf = {sample->depth ? sample->pcs[0] : 0, sample->context.process};
    STZ_TRY(stz_profile_locate(visit->profile, leaf, sample->time, &location));
    digest_row(visit->digest, location.code->name, sample->time);
    return NULL;
}

static struct stz_error *digest_free(void *context, const struct stz_free *record)
{
    digest_row(((const struct visit_state *)context)->digest, "", record->time);
    return NULL;
}

static struct stz_error *report_samples(struct stz_profile *profile, uint32_t variant,
                                        uint64_t *digest)
{
    struct stz_visitor visitor = {digest_leaf, digest_free, &(struct visit_state){profile, digest}};
    return variant & 1 ? stz_profile_visit(profile, visitor)
                       : stz_reader_visit(stz_profile_reader(profile), visitor);
}

report_function *const all_reports[REPORT_COUNT] = {report_table, report_calls,     report_timeline,
                                                    report_trie,  report_walk,      report_stacks,
                                                    report_diff,  report_diff_trie, report_samples};

static bool is_input_rejected(struct stz_error *result)
{
    STZ_AUTO(stz_error) *error = result;
    if (error && (error->code == STZ_ERROR_IO || error->code == STZ_ERROR_ARGUMENT))
        expect_success(error);
    return error != NULL;
}

void run_all_reports(const void *bytes, size_t size, uint32_t variant,
                     struct stz_error *(*extra_report)(struct stz_profile *profile))
{
    STZ_AUTO(stz_reader) *reader = NULL;
    STZ_AUTO(stz_profile) *profile = NULL;
    struct rng rng = {variant};
    struct stz_query query = {sizeof query, .to = random_below(&rng, UINT16_MAX),
                              .thread_count = 1};
    query.has_to = one_in(&rng, 4);
    query.live = one_in(&rng, 8);
    if (is_input_rejected(open_memory_capture(bytes, size, one_in(&rng, 2), &reader)) ||
        is_input_rejected(stz_profile_create(reader, &query, &profile)))
        return;
    /* A small file can encode very many samples, which would only slow the fuzzer. */
    size_t count = stz_reader_catalog(reader)->sample_count > MAX_SAMPLES ? 1 : REPORT_COUNT;
    for (size_t i = 0; i < count; i++)
        is_input_rejected(all_reports[i](profile, random_below(&rng, UINT32_MAX), &(uint64_t){0}));
    if (extra_report && count == REPORT_COUNT)
        is_input_rejected(extra_report(profile));
}
