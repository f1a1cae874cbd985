/*
 * Parses two consecutive segments of the input in parallel.
 *
 * Nearly all of a large file is a few long arrays of objects. The main parser's segment is chosen
 * to end with what looks like the opening brace of an element. The speculative parser starts after
 * that brace, as if in a new array. Its complete elements are kept, up to another such brace, where
 * the main parser resumes. Whatever it cannot parse is left to the main parser, so the tokens and
 * errors are the same as without it.
 */
#include "convert/json/json_tokenizer.h"

#include "util/threads.h"
#include "util/worker_thread.h"

enum {
    SEGMENT_SIZE = 256 << 10,     /* in bytes */
    SPLIT_SEARCH_SIZE = 32 << 10, /* how far to look for a split pattern */
    THREAD_COUNT = 3,             /* the caller and two workers */
};

/* What the speculative parser assumes to precede its segment, and the nesting depth after that. */
#define SPECULATIVE_PREFIX "[{"
#define SPECULATIVE_DEPTH (sizeof SPECULATIVE_PREFIX - 1)

/* A parser and its thread. While `worker` has a task, the caller may access only `ready_batch`. */
struct partition {
    struct stz_json_parser *parser;
    struct stz_cursor segment;
    struct stz_json_batch ready_batch; /* of the previous segment */
    struct stz_worker worker;
};

struct stz_json_tokenizer {
    struct stz_pool pool;
    struct stz_stream *stream;
    const char *const *split_patterns;
    struct partition main, speculative;
    size_t speculative_size;      /* of its segment, in bytes */
    size_t speculative_max_depth; /* the deepest nesting in its latest segment */
    size_t unfinished_token_size; /* the total size of the segments since the last token */
    bool has_speculative_batch;   /* its ready batch is the next to return */
    bool has_ended;
    struct stz_error *error; /* returned after the tokens that precede it */
};

static struct stz_error *parse_main_segment(void *context)
{
    struct partition *main = context;
    return stz_json_parser_parse_segment(main->parser, main->segment);
}

/*
 * Parses the speculative segment, then shortens it and its tokens to end with the last opening
 * brace of an element. A syntax error only limits the usable part.
 */
static struct stz_error *parse_speculative_segment(void *context)
{
    struct stz_json_tokenizer *tokenizer = context;
    struct partition *speculative = &tokenizer->speculative;
    struct stz_json_batch *batch = &speculative->parser->batch;
    STZ_TRY(stz_json_parser_reset(speculative->parser, SPECULATIVE_PREFIX));
    stz_error_destroy(stz_json_parser_parse_segment(speculative->parser, speculative->segment));

    size_t usable_count = 0, depth = SPECULATIVE_DEPTH, max_depth = depth;
    for (size_t i = 0; i < batch->tokens.count && depth > 0; i++) {
        uint32_t kind = batch->tokens.items[i].kind;
        depth += kind == STZ_JSON_OBJECT || kind == STZ_JSON_ARRAY;
        depth -= kind == STZ_JSON_CLOSE;
        max_depth = STZ_MAX(max_depth, depth);
        usable_count = kind == STZ_JSON_OBJECT && depth == SPECULATIVE_DEPTH ? i + 1 : usable_count;
    }
    batch->tokens.count = usable_count;
    speculative->segment.size = usable_count ? STZ_LAST(&batch->tokens).end : 0;
    tokenizer->speculative_max_depth = max_depth;
    return NULL;
}

/*
 * Returns whether the main parser's segment did end by opening an object, and the speculative
 * segment is within the nesting limit.
 */
static bool is_speculation_valid(const struct stz_json_tokenizer *tokenizer)
{
    const struct partition *main = &tokenizer->main;
    const struct stz_json_batch *batch = &main->parser->batch;
    return tokenizer->speculative.segment.size && batch->tokens.count &&
           STZ_LAST(&batch->tokens).kind == STZ_JSON_OBJECT &&
           STZ_LAST(&batch->tokens).end == main->segment.size &&
           main->parser->depth + tokenizer->speculative_max_depth <= STZ_MAX_JSON_NESTING;
}

/*
 * Returns the offset in `bytes` after the opening brace of a split pattern, or 0 if none matches.
 */
static size_t find_split_offset(const struct stz_json_tokenizer *tokenizer, const uint8_t *bytes,
                                size_t size)
{
    for (const char *const *pattern = tokenizer->split_patterns; pattern && *pattern; pattern++) {
        const uint8_t *match = memmem(bytes, size, *pattern, strlen(*pattern));
        if (match)
            return (size_t)(match - bytes) + strlen(STZ_JSON_OBJECT_SEPARATOR);
    }
    return 0;
}

/* Assigns the next bytes of the stream to the two parsers. The speculative segment may be empty. */
static struct stz_error *select_segments(struct stz_json_tokenizer *tokenizer)
{
    struct partition *main = &tokenizer->main, *speculative = &tokenizer->speculative;
    if (tokenizer->unfinished_token_size > STZ_MAX_JSON_TEXT)
        return stz_error_add_offset(
            stz_error_from_limit("the size of a JSON string", STZ_MAX_JSON_TEXT),
            main->segment.origin);
    /* yajl rescans an unfinished string with each segment, so segments grow with the string. */
    size_t size = STZ_MAX(tokenizer->unfinished_token_size / 2,
                          (size_t)2 * SEGMENT_SIZE - tokenizer->speculative_size);
    size_t total_size = size + tokenizer->speculative_size;
    struct stz_cursor window;
    STZ_TRY(stz_stream_peek(tokenizer->stream, total_size, &window));
    size_t split_offset =
        window.size < total_size
            ? 0
            : find_split_offset(tokenizer, window.bytes + size, SPLIT_SEARCH_SIZE);
    main->segment = stz_cursor_read_slice(&window, STZ_MIN(size + split_offset, window.size));
    speculative->segment = stz_cursor_read_slice(
        &window, split_offset ? tokenizer->speculative_size - split_offset : 0);
    return NULL;
}

static struct stz_error *start_parsing(struct stz_json_tokenizer *tokenizer)
{
    struct partition *main = &tokenizer->main, *speculative = &tokenizer->speculative;
    STZ_TRY(select_segments(tokenizer));
    if (main->segment.size >= SEGMENT_SIZE)
        stz_worker_start_task(&main->worker, parse_main_segment, main);
    else
        stz_worker_run_task_inline(&main->worker, parse_main_segment, main);
    if (speculative->segment.size)
        stz_worker_start_task(&speculative->worker, parse_speculative_segment, tokenizer);
    return NULL;
}

struct stz_error *stz_json_tokenizer_create(struct stz_stream *stream,
                                            const char *const *split_patterns,
                                            struct stz_json_tokenizer **tokenizer)
{
    STZ_AUTO(stz_json_tokenizer) *new_tokenizer =
        STZ_CREATE_OWNER((struct stz_allocator){0}, struct stz_json_tokenizer);
    STZ_TRY(stz_check_allocation(new_tokenizer));
    new_tokenizer->stream = stream;
    new_tokenizer->split_patterns = split_patterns;
    /* The speculative parser gets a smaller segment if it must share a CPU with the caller. */
    new_tokenizer->speculative_size =
        stz_threads_count_cpus(THREAD_COUNT) < THREAD_COUNT ? SEGMENT_SIZE / 4 * 3 : SEGMENT_SIZE;
    STZ_TRY(stz_json_parser_create(&new_tokenizer->main.parser));
    STZ_TRY(stz_json_parser_create(&new_tokenizer->speculative.parser));
    STZ_TRY(start_parsing(new_tokenizer));
    *tokenizer = STZ_MOVE(new_tokenizer);
    return NULL;
}

static void partition_deinit(struct partition *partition)
{
    stz_worker_deinit(&partition->worker);
    stz_json_parser_destroy(partition->parser);
}

void stz_json_tokenizer_destroy(struct stz_json_tokenizer *tokenizer)
{
    if (!tokenizer)
        return;
    partition_deinit(&tokenizer->main);
    partition_deinit(&tokenizer->speculative);
    stz_error_destroy(tokenizer->error);
    stz_pool_deinit(&tokenizer->pool);
}

/* Makes the batch that `partition` has parsed its ready batch, and consumes its segment. */
static void publish_batch(struct stz_json_tokenizer *tokenizer, struct partition *partition)
{
    STZ_SWAP(partition->ready_batch, partition->parser->batch);
    stz_stream_consume(tokenizer->stream, partition->segment.size);
}

struct stz_error *stz_json_tokenizer_read_batch(struct stz_json_tokenizer *tokenizer,
                                                const struct stz_json_batch **batch)
{
    struct partition *main = &tokenizer->main, *speculative = &tokenizer->speculative;
    *batch = tokenizer->has_speculative_batch ? &speculative->ready_batch : NULL;
    tokenizer->has_speculative_batch = false;
    if (*batch)
        return NULL;
    if (tokenizer->has_ended)
        return STZ_MOVE(tokenizer->error);

    STZ_TRY(stz_worker_await_task(&speculative->worker));
    tokenizer->error = stz_worker_await_task(&main->worker);
    tokenizer->has_speculative_batch = !tokenizer->error && is_speculation_valid(tokenizer);
    if (tokenizer->has_speculative_batch)
        publish_batch(tokenizer, speculative);
    publish_batch(tokenizer, main);
    *batch = &main->ready_batch;
    tokenizer->unfinished_token_size =
        main->ready_batch.tokens.count ? 0 : tokenizer->unfinished_token_size + main->segment.size;
    tokenizer->has_ended = tokenizer->error || main->segment.size == 0;
    if (!tokenizer->has_ended)
        tokenizer->error = start_parsing(tokenizer);
    tokenizer->has_ended |= tokenizer->error != NULL;
    return NULL;
}
