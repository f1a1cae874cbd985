/*
 * Opens and destroys a reader. Opening lists the chunks, loads the catalog, optionally verifies
 * every chunk, aligns the captures' clocks and indexes the names, in that order.
 */
#include "reader/catalog.h"
#include "reader/id_map.h"
#include "reader/verify.h"
#include "util/limit_check.h"

#include <fcntl.h>

static void close_inputs(const struct stz_input *inputs, size_t input_count)
{
    for (size_t i = 0; i < input_count; i++)
        if (inputs[i].close)
            inputs[i].close(inputs[i].context);
}

void stz_reader_destroy(struct stz_reader *reader)
{
    if (!reader)
        return;
    close_inputs(reader->inputs.items, reader->inputs.count);
    stz_pool_deinit(&reader->pool);
}

/* Creates `*reader`, which owns `inputs` only on success. On failure `*reader` may be set. */
static struct stz_error *create_reader(const struct stz_input *inputs, size_t input_count,
                                       const struct stz_reader_options *user_options,
                                       struct stz_reader **reader)
{
    struct stz_reader_options options;
    STZ_TRY(stz_options_copy_sized(user_options, &options, sizeof options));
    STZ_TRY(stz_check_allocation(*reader = STZ_CREATE_OWNER(options.allocator, struct stz_reader)));
    (*reader)->verify = options.verify;
    return STZ_APPEND(&(*reader)->pool, &(*reader)->inputs, inputs, input_count);
}

/* Lists the chunks of all inputs, and rejects a decompression bomb from the headers alone. */
static struct stz_error *index_inputs(struct stz_reader *reader)
{
    uint64_t total_size = 0, expansion = 0;
    STZ_EACH (input, &reader->inputs) {
        input->name =
            stz_pool_duplicate_string(&reader->pool, input->name ? input->name : "capture");
        STZ_TRY(stz_check_allocation(input->name));
        STZ_TRY(stz_error_add_context(stz_reader_index_chunks(reader, input), "%s", input->name));
        total_size += input->size;
    }
    STZ_EACH (chunk, &reader->chunks) {
        expansion += stz_chunk_compute_expansion(&chunk->header);
        struct stz_error *error = stz_value_check_limit("the decompressed size", expansion,
                                                        STZ_MAX_EXPANSION(total_size));
        STZ_TRY(stz_reader_handle_chunk_error(reader, chunk, error));
    }
    return NULL;
}

/* Restores the lost metadata that the samples `chunk` repeats: value types and pids. */
static struct stz_error *recover_metadata(struct stz_reader *reader,
                                          struct stz_chunk_loader *loader,
                                          const struct stz_chunk *chunk)
{
    const struct stz_input_capture *capture = stz_reader_get_capture(reader, chunk);
    STZ_TRY(stz_chunk_load_raw_block(loader, chunk));
    STZ_EACH (type, &loader->block.value_types)
        STZ_TRY(stz_catalog_recover_value_type(reader, *type));
    STZ_EACH (context, &loader->block.contexts) {
        stz_id id = stz_capture_find_placeholder(capture, context->context.process);
        if (id) {
            struct stz_process *placeholder = stz_reader_get_row(reader, STZ_TABLE_PROCESSES, id);
            placeholder->pid = context->context.pid;
        }
    }
    return NULL;
}

static struct stz_error *load_catalog(struct stz_reader *reader, struct stz_chunk_loader *loader)
{
    STZ_TRY(stz_catalog_init(reader));
    STZ_EACH (chunk, &reader->chunks)
        if (chunk->header.kind == STZ_CHUNK_TABLES)
            STZ_TRY(stz_reader_handle_chunk_error(reader, chunk,
                                                  stz_catalog_load_tables(reader, loader, chunk)));
    STZ_EACH (chunk, &reader->chunks)
        if (chunk->header.kind == STZ_CHUNK_SAMPLES &&
            stz_reader_get_capture(reader, chunk)->may_have_lost_rows)
            STZ_TRY(stz_reader_handle_chunk_error(reader, chunk,
                                                  recover_metadata(reader, loader, chunk)));
    stz_catalog_publish_tables(reader);
    return NULL;
}

/*
 * Reports as damage each STZ_NOTE_DAMAGED_INPUT note without a source, which an importer adds to a
 * temporary capture. The entry shares the note's text. Skips a capture with lost rows, where a
 * source of 0 may be a lost reference.
 */
static struct stz_error *report_import_damage(struct stz_reader *reader)
{
    STZ_EACH (capture, &reader->captures) {
        if (capture->may_have_lost_rows)
            continue;
        STZ_EACH (id, &capture->id_maps[STZ_TABLE_NOTES].catalog_ids) {
            const struct stz_note *note = &reader->catalog.notes.rows[*id];
            struct stz_damage damage = {capture->input->name, note->count, note->text};
            if (note->kind == STZ_NOTE_DAMAGED_INPUT && !note->source)
                STZ_TRY(STZ_PUSH(&reader->pool, &reader->damage, damage));
        }
    }
    return NULL;
}

static struct stz_error *open_captures(struct stz_reader *reader)
{
    STZ_SCOPED(stz_chunk_loader) loader = stz_chunk_loader_from_reader(reader);
    STZ_TRY(index_inputs(reader));
    STZ_TRY(load_catalog(reader, &loader));
    STZ_TRY(report_import_damage(reader));
    STZ_EACH (chunk, &reader->chunks)
        if (reader->verify && !chunk->damaged)
            STZ_TRY(stz_reader_handle_chunk_error(reader, chunk,
                                                  stz_chunk_verify_payload(&loader, chunk)));
    STZ_TRY(stz_reader_align_captures(reader));
    STZ_TRY(stz_reader_index_names(reader));

    stz_reader_count_noted_losses(reader);
    reader->intact_sample_count = reader->catalog.sample_count;
    if (reader->damage.count && !reader->intact_sample_count)
        return stz_error_from_total_loss(reader->damage.items);
    return NULL;
}

struct stz_error *stz_reader_open(const struct stz_input *inputs, size_t input_count,
                                  const struct stz_reader_options *options,
                                  struct stz_reader **reader)
{
    STZ_AUTO(stz_reader) *new_reader = NULL;
    struct stz_error *error = create_reader(inputs, input_count, options, &new_reader);
    if (error) {
        close_inputs(inputs, input_count);
        return error;
    }
    STZ_TRY(open_captures(new_reader));
    *reader = STZ_MOVE(new_reader);
    return NULL;
}

struct stz_error *stz_reader_open_path(const char *path, const struct stz_reader_options *options,
                                       struct stz_reader **reader)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return stz_error_from_errno("%s", path);
    struct stz_input input;
    STZ_TRY(stz_input_from_fd(path, fd, &input));
    return stz_reader_open(&input, 1, options, reader);
}

const struct stz_catalog *stz_reader_catalog(const struct stz_reader *reader)
{
    return &reader->catalog;
}
