/* Generates random queries, and compares their reports with the reference model. */
#include "tests/support/model.h"

struct random_matcher {
    uint64_t salt, denominator;
};

/* Matches one name in `denominator`, including built-in symbols such as [No stack]. */
static bool matches_by_hash(void *context, const struct stz_symbol *function)
{
    const struct random_matcher *matcher = context;
    uint64_t hash = matcher->salt;
    for (const char *letter = function->name; *letter; letter++)
        hash = splitmix64(hash + (uint8_t)*letter);
    return hash % matcher->denominator == 0;
}

static struct stz_matcher generate_matcher(struct model *model, struct rng *rng,
                                           uint64_t denominator)
{
    struct random_matcher *matcher;
    expect_success(STZ_NEW(&model->pool, matcher, 1));
    *matcher = (struct random_matcher){random_below(rng, UINT8_MAX), denominator};
    return (struct stz_matcher){matches_by_hash, matcher};
}

static bool has_even_leaf(void *context, const struct stz_sample *sample)
{
    (void)context;
    return sample->depth && sample->pcs[0] % 2 == 0;
}

/* Takes the values from samples, because a value that no sample has is an error. */
static struct stz_choice generate_field_filter(struct model *model, struct rng *rng,
                                               enum stz_name_kind kind)
{
    enum { MAX_VALUES = 3 };
    const struct random_capture *capture = model->capture;
    const char **values;
    size_t count = 0;
    expect_success(STZ_NEW(&model->pool, values, MAX_VALUES));
    for (size_t attempts = one_in(rng, 12) ? MAX_VALUES : 0; attempts && capture->sample_count;
         attempts--) {
        const struct stz_context *context =
            &capture->samples[random_below(rng, capture->sample_count)].sample.context;
        const struct stz_name *name = model_find_name(capture, context, kind);
        if (name && one_in(rng, 2))
            values[count++] = name->text;
        else if (kind != STZ_NAME_CLASS || context->flags & STZ_SAMPLE_ALLOCATION)
            values[count++] = MODEL_FORMAT(model, "%" PRIu64, model_get_field(context, kind));
    }
    return (struct stz_choice){values, count};
}

static void generate_filters(struct model *model, struct rng *rng)
{
    struct stz_query *query = &model->query;
    query->processes = generate_field_filter(model, rng, STZ_NAME_PROCESS);
    query->threads = generate_field_filter(model, rng, STZ_NAME_THREAD);
    query->isolates = generate_field_filter(model, rng, STZ_NAME_ISOLATE);
    query->tasks = generate_field_filter(model, rng, STZ_NAME_TASK);
    query->vm_tags = generate_field_filter(model, rng, STZ_NAME_VM_TAG);
    query->user_tags = generate_field_filter(model, rng, STZ_NAME_USER_TAG);
    query->classes = generate_field_filter(model, rng, STZ_NAME_CLASS);

    const char **labels;
    size_t count = one_in(rng, 8) ? 1 + random_below(rng, 3) : 0;
    expect_success(STZ_NEW(&model->pool, labels, count));
    for (size_t i = 0; i < count; i++)
        labels[i] = model_format_label(model, 1 + random_below(rng, model->capture->labels.count));
    query->labels = (struct stz_choice){labels, count};
}

/* The window's bounds are sample times, or 1 ns before or after one. */
static void generate_window(struct model *model, struct rng *rng)
{
    struct stz_query *query = &model->query;
    int64_t origin, *bounds[] = {&query->from, &query->to};
    if (!model_get_time_origin(model->capture, &origin))
        return;
    query->has_from = one_in(rng, 4);
    query->has_to = one_in(rng, 4);
    for (size_t i = 0; i < STZ_COUNT_OF(bounds); i++) {
        *bounds[i] = random_time(model->capture, rng) - origin;
        *bounds[i] += (int64_t)random_below(rng, 3) - 1;
    }
    if (query->from > query->to)
        STZ_SWAP(query->from, query->to);
}

static void generate_query(struct model *model, struct rng *rng)
{
    static const char *const values[] = {NULL, NULL, "samples", "work", "change"};
    struct stz_query *query = &model->query;
    query->size = sizeof *query;
    generate_window(model, rng);
    generate_filters(model, rng);
    query->kind = one_in(rng, 6) ? random_below(rng, STZ_ALLOCATION_SAMPLES + 1) : STZ_ANY_SAMPLES;
    query->live = model->capture->frees.count && one_in(rng, 10);
    if (one_in(rng, 5))
        query->focus = generate_matcher(model, rng, 3);
    if (one_in(rng, 5))
        query->ignore = generate_matcher(model, rng, 10);
    if (one_in(rng, 4))
        query->hide = generate_matcher(model, rng, 4);
    query->predicate = one_in(rng, 10) ? has_even_leaf : NULL;
    query->value = values[random_below(rng, STZ_COUNT_OF(values))];
    query->no_inline = one_in(rng, 5);
    query->no_fixup = one_in(rng, 5);
    query->show_invisible = one_in(rng, 4);
    query->thread_count = one_in(rng, 4) ? 2 + random_below(rng, 3) : 1;
}

static void compare_tries(const struct comparison *comparison, struct rng *rng)
{
    for (unsigned kind = 0; kind < 4; kind++) {
        struct stz_trie_options options = {sizeof options, kind & 1, kind & 2};
        options.tags = one_in(rng, 2) ? random_below(rng, STZ_TAGS_VM_USER + 1) : STZ_TAGS_NONE;
        options.transitions = one_in(rng, 2);
        options.chain_totals = one_in(rng, 2);
        compare_trie(comparison, options);
    }
}

void check_random_query(const struct random_capture *capture, struct stz_reader *reader,
                        struct rng *rng)
{
    enum { TABLE_COUNT = 4, MAX_BUCKETS = 30 };
    STZ_SCOPED(model) model = {.capture = capture};
    STZ_AUTO(stz_profile) *profile = NULL;
    generate_query(&model, rng);
    expect_success(stz_profile_create(reader, &model.query, &profile));
    struct comparison comparison = {&model, profile, stz_reader_catalog(reader),
                                    model_select_samples(&model, false)};
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        struct stz_table_options options = {sizeof options, random_below(rng, STZ_BY_LABEL + 1)};
        options.vm_ticks = one_in(rng, 3);
        compare_table(&comparison, options);
    }
    compare_groupings(&comparison);
    compare_tries(&comparison, rng);
    compare_calls(&comparison, generate_matcher(&model, rng, 3));
    compare_timeline(&comparison, 1 + random_below(rng, MAX_BUCKETS));
    struct stz_stacks_options options = {sizeof options, one_in(rng, 2)};
    options.all_values = one_in(rng, 2);
    options.live_values = options.all_values && one_in(rng, 2);
    compare_stacks(&comparison, options);
    compare_visit(&comparison);
}

void check_random_capture(struct rng *rng, size_t query_count)
{
    STZ_AUTO(random_capture) *capture =
        random_capture_create(rng, random_below(rng, one_in(rng, 4) ? MAX_RANDOM_SAMPLES : 40));
    STZ_SCOPED(stz_memory_sink) file = {0};
    STZ_SCOPED(stz_memory_sink) second_file = {0};
    random_capture_save(capture, &file);
    random_capture_save(capture, &second_file);
    EXPECT(file.bytes.count == second_file.bytes.count);
    EXPECT(memcmp(file.bytes.items, second_file.bytes.items, file.bytes.count) == 0);

    STZ_AUTO(stz_reader) *reader = NULL;
    expect_success(
        open_memory_capture(file.bytes.items, file.bytes.count, one_in(rng, 2), &reader));
    check_round_trip(capture, reader);
    while (query_count--)
        check_random_query(capture, reader, rng);
    EXPECT(count_damage(reader) == 0);
}
