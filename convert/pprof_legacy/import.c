/* Writes a parsed legacy profile: its mappings, then its records without the profiler's frames. */
#include "convert/pprof_legacy/pprof_legacy.h"
#include "convert/pprof_legacy/profile.h"
#include "native/address_space.h"

#include <fnmatch.h>

struct importer {
    struct stz_legacy_profile profile; /* its pool has the memory of all other members */
    struct stz_symbolizer *symbolizer;
    struct stz_address_space *space;
    stz_id process;
    STZ_VECTOR(const char *) module_paths; /* by module ID */
    struct stz_map classified_pcs;
    stz_byte_vector is_in_allocator; /* parallel to `classified_pcs` */
};

static void importer_deinit(struct importer *importer)
{
    stz_writer_set_namer(importer->profile.job->writer, (struct stz_namer){0});
    stz_address_space_destroy(importer->space);
    stz_symbolizer_destroy(importer->symbolizer);
    stz_stack_builder_deinit(&importer->profile.builder);
    stz_pool_deinit(&importer->profile.pool);
}

/*
 * These formats have no build IDs, and gperftools writes no device numbers. So a local file is used
 * only if it has the recorded inode number, on any device, and is not newer than the profile. A
 * rebuilt file can reuse its inode number, so that is insufficient for a pipe, which has no time.
 */
static struct stz_error *add_module(struct importer *importer,
                                    const struct stz_legacy_mapping *mapping, int64_t profile_time,
                                    stz_id *id)
{
    struct stz_module module = {mapping->path};
    if (!profile_time || !mapping->inode || *mapping->path != '/')
        return stz_symbolizer_add_module(importer->symbolizer, &module, STZ_MODULE_SAVED, id);
    struct stz_file_identity identity = {stz_file_identity_from_path(mapping->path).device,
                                         mapping->inode, .modification_time = profile_time};
    return stz_symbolizer_add_mapped_file(importer->symbolizer, &module, STZ_MODULE_RECORDED,
                                          &identity, id);
}

static struct stz_error *add_mappings(struct importer *importer)
{
    struct stz_legacy_profile *profile = &importer->profile;
    struct stz_import_job *job = profile->job;
    STZ_TRY(stz_writer_add_process(job->writer, &(struct stz_process){profile->source},
                                   &importer->process));
    STZ_TRY(stz_symbolizer_create(job->writer, job->options, &importer->symbolizer));
    STZ_TRY(stz_address_space_create(job->writer, importer->symbolizer, &importer->space));
    stz_writer_set_namer(job->writer, stz_address_space_get_symbolizer_callback(importer->space));
    int64_t time = stz_file_identity_from_fd(stz_stream_get_fd(job->stream)).modification_time;
    STZ_EACH (mapping, &profile->mappings) {
        struct stz_mapping range = {mapping->start, mapping->end - mapping->start, mapping->offset};
        STZ_TRY(add_module(importer, mapping, time, &range.module));
        STZ_TRY(STZ_EXTEND(&profile->pool, &importer->module_paths, (size_t)range.module + 1));
        importer->module_paths.items[range.module] = mapping->path;
        STZ_TRY(stz_address_space_add_mapping(importer->space, importer->process, 0, &range));
    }
    return NULL;
}

/* `patterns` are as for fnmatch, and end with NULL. */
static bool matches_any_pattern(const char *text, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, text, 0) != 0)
        patterns++;
    return *patterns != NULL;
}

static bool is_in_library(const struct importer *importer, uint64_t pc, const char *const *patterns)
{
    stz_id module =
        stz_address_space_resolve_address(importer->space, importer->process, pc).module;
    return module && matches_any_pattern(importer->module_paths.items[module], patterns);
}

/* An allocator is recognized by its library or, if it is linked statically, by its entry points. */
static struct stz_error *classify_address(struct importer *importer, uint64_t pc,
                                          bool *is_in_allocator)
{
    static const char *const libraries[] = {"*/libjemalloc*.so*", "*/libtcmalloc*.so*", NULL};
    static const char *const symbols[] = {
        "[cm]alloc",      "realloc",       "[mr]allocx",    "valloc",    "pvalloc", "memalign",
        "posix_memalign", "aligned_alloc", "_Zn[aw][jm]*",  "tc_*alloc", "tc_new*", "tc_*memalign",
        "je_*",           "_rjem_*",       "_ZN8tcmalloc*", NULL};
    uint32_t index;
    STZ_TRY(STZ_INTERN(&importer->profile.pool, &importer->classified_pcs, &pc, &index));
    if (index == importer->is_in_allocator.count) {
        struct stz_module_address address =
            stz_address_space_resolve_address(importer->space, importer->process, pc - 1);
        const char *name = "";
        if (address.module)
            STZ_TRY(stz_symbolizer_find_symbol_name(importer->symbolizer, address, &name));
        STZ_TRY(
            STZ_PUSH(&importer->profile.pool, &importer->is_in_allocator,
                     is_in_library(importer, pc, libraries) || matches_any_pattern(name, symbols)));
    }
    *is_in_allocator = importer->is_in_allocator.items[index];
    return NULL;
}

/* Removes the outermost frame of the allocator that has a caller, and its callees. */
static struct stz_error *remove_allocator_frames(struct importer *importer,
                                                 struct stz_legacy_record *record)
{
    for (size_t count = record->depth; count-- > 1;) {
        bool is_in_allocator;
        STZ_TRY(classify_address(
            importer, importer->profile.pcs.items[record->first_pc + count - 1], &is_in_allocator));
        if (is_in_allocator) {
            record->first_pc += count;
            record->depth -= count;
            break;
        }
    }
    return NULL;
}

/*
 * Old versions of gperftools record the signal handler's return address after the leaf. Returns
 * that address if every stack has it, or else 0.
 */
static uint64_t find_signal_frame(const struct importer *importer)
{
    static const char *const libraries[] = {"*/libpthread[-.]*", "*/libprofiler.so*", NULL};
    uint64_t pc = 0;
    STZ_EACH (record, &importer->profile.records) {
        if (record->depth < 2)
            continue;
        uint64_t second_pc = importer->profile.pcs.items[record->first_pc + 1];
        if (pc && pc != second_pc)
            return 0;
        pc = second_pc;
    }
    return is_in_library(importer, pc, libraries) ? pc : 0;
}

/* Removes the frame after the leaf if its address is `pc`. */
static void remove_second_frame(uint64_t *pcs, struct stz_legacy_record *record, uint64_t pc)
{
    if (record->depth < 2 || pcs[record->first_pc + 1] != pc)
        return;
    pcs[record->first_pc + 1] = pcs[record->first_pc];
    record->first_pc++;
    record->depth--;
}

static struct stz_error *remove_profiler_frames(struct importer *importer)
{
    struct stz_legacy_profile *profile = &importer->profile;
    uint64_t signal_pc = profile->kind == STZ_LEGACY_CPU ? find_signal_frame(importer) : 0;
    STZ_EACH (record, &profile->records) {
        if (profile->kind == STZ_LEGACY_CPU && record->depth) {
            remove_second_frame(profile->pcs.items, record, signal_pc);
            /* The leaf comes from the signal context, and the unwinder may report it again. */
            remove_second_frame(profile->pcs.items, record, profile->pcs.items[record->first_pc]);
        } else if ((profile->kind == STZ_LEGACY_HEAP || profile->kind == STZ_LEGACY_JEMALLOC) &&
                   !record->is_named) {
            STZ_TRY(remove_allocator_frames(importer, record));
        }
    }
    return NULL;
}

static struct stz_error *write_records(struct importer *importer)
{
    struct stz_legacy_profile *profile = &importer->profile;
    struct stz_writer *writer = profile->job->writer;
    struct stz_value values[STZ_LEGACY_MAX_VALUES];
    for (size_t i = 0; i < profile->value_count; i++)
        STZ_TRY(stz_writer_add_value_type(writer, &profile->value_types[i], &values[i].type));
    struct stz_note note = {profile->source, STZ_NOTE_DEFAULT_VALUE,
                            .text = profile->value_types[profile->value_count - 1].name};
    STZ_TRY(stz_writer_add_note(writer, &note));

    /* Only the leaf of a CPU profile is not a return address. */
    uint8_t *pc_kinds;
    STZ_TRY(STZ_NEW(&profile->pool, pc_kinds, STZ_MAX_STACK_DEPTH));
    pc_kinds[0] = profile->kind == STZ_LEGACY_CPU ? STZ_PC_EXACT : STZ_PC_RETURN;
    STZ_EACH (record, &profile->records) {
        for (size_t i = 0; i < profile->value_count; i++)
            values[i].amount = record->amounts[i];
        struct stz_sample sample = {
            .context = {importer->process, .flags = STZ_SAMPLE_NO_TIME | STZ_SAMPLE_UNWOUND,
                        .labels = record->labels},
            .pcs = record->depth ? profile->pcs.items + record->first_pc : NULL,
            .pc_kinds = pc_kinds,
            .depth = record->depth,
            .values = values,
            .value_count = profile->value_count,
        };
        STZ_TRY(record->is_named ? stz_stack_builder_add_sample(&profile->builder, sample.pcs,
                                                                sample.depth, &sample)
                                 : stz_writer_add_sample(writer, &sample));
    }
    return stz_writer_end_block(writer);
}

struct stz_error *stz_pprof_legacy_import(struct stz_import_job *job)
{
    STZ_SCOPED(importer) importer = {.profile.job = job};
    struct stz_legacy_profile *profile = &importer.profile;
    struct stz_cursor prefix;
    STZ_TRY(stz_stream_peek(job->stream, 1, &prefix));
    struct stz_error *error = prefix.size && *prefix.bytes == 0
                                  ? stz_legacy_profile_parse_cpu(profile)
                                  : stz_legacy_profile_parse_text(profile);
    STZ_TRY(stz_import_job_recover_samples(job, profile->records.count, error));
    STZ_TRY(add_mappings(&importer));
    STZ_TRY(remove_profiler_frames(&importer));
    return write_records(&importer);
}

enum stz_probe_score stz_pprof_legacy_probe(struct stz_cursor prefix)
{
    return stz_legacy_has_cpu_header(prefix) || stz_legacy_has_text_header(prefix)
               ? STZ_PROBE_CERTAIN
               : STZ_PROBE_NONE;
}
