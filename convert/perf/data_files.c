/* Opens the files of a recording and merges their records. See data_files.h. */
#include "convert/perf/data_files.h"

#include "convert/io/capture_file.h"
#include "convert/io/spool.h"

#include <stdio.h>
#include <unistd.h>

/* The header does not count the data files, so this many consecutive absent numbers end them. */
enum { MAX_MISSING_FILES = 64 };

void stz_perf_file_set_deinit(struct stz_perf_file_set *set)
{
    STZ_EACH (file, &set->files)
        stz_perf_record_reader_deinit(&file->reader);
    stz_pool_deinit(&set->pool);
}

/* Takes ownership of `input`, even on failure. */
static struct stz_error *add_file(struct stz_perf_file_set *set, struct stz_input input)
{
    struct stz_perf_data_file file = {0};
    file.record.file_index = (uint32_t)set->files.count;
    stz_perf_record_reader_init(&file.reader, input);
    set->total_size += input.size;
    struct stz_error *error = STZ_PUSH(&set->pool, &set->files, file);
    if (error)
        stz_perf_record_reader_deinit(&file.reader);
    return error;
}

/* Adds `header_path` with the suffixes ".0", ".1" and so on. A gap becomes a damaged, empty file.
 */
static struct stz_error *add_numbered_files(struct stz_perf_file_set *set, const char *header_path)
{
    for (size_t number = 0; header_path && number < set->files.count + MAX_MISSING_FILES;
         number++) {
        const char *path = stz_pool_format_string(&set->pool, "%s.%zu", header_path, number);
        STZ_TRY(stz_check_allocation(path));
        if (access(path, F_OK) != 0)
            continue;
        while (set->files.count <= number) {
            STZ_TRY(add_file(set, (struct stz_input){0}));
            snprintf(STZ_LAST(&set->files).reader.damage, STZ_PERF_DAMAGE_SIZE,
                     "the file is missing");
        }
        struct stz_input input;
        STZ_TRY(stz_error_add_context(stz_input_from_path(path, &input), "%s", path));
        STZ_TRY(add_file(set, input));
    }
    if (set->files.count > 1)
        return NULL;
    return stz_error_create(STZ_ERROR_UNSUPPORTED,
                            "this is only the header file of `perf record --threads`; specify the "
                            "directory that also contains data.0");
}

static struct stz_error *advance_file(const struct stz_perf_header *header,
                                      struct stz_perf_data_file *file)
{
    STZ_TRY(stz_perf_record_reader_read_record(&file->reader, &file->record));
    file->sort_key = (struct stz_perf_sort_key){0};
    if (file->record.type && file->record.type < STZ_PERF_FIRST_TOOL_RECORD)
        file->sort_key = stz_perf_record_get_sort_key(header, &file->record);
    return NULL;
}

struct stz_error *stz_perf_file_set_open_files(struct stz_perf_file_set *set,
                                               struct stz_input input, const char *path,
                                               struct stz_perf_header *header)
{
    set->header = header;
    STZ_TRY(add_file(set, input));
    STZ_TRY(stz_perf_header_read_sections(header, &input));
    set->files.items[0].reader.next_offset = header->data_start;
    set->files.items[0].reader.end_offset = header->data_end;
    if (header->is_directory_format)
        STZ_TRY(add_numbered_files(set, path));
    STZ_EACH (file, &set->files)
        STZ_TRY(advance_file(header, file));
    return NULL;
}

struct stz_error *stz_perf_file_set_read_record(struct stz_perf_file_set *set,
                                                struct stz_perf_data_file **file)
{
    if (set->current_file)
        STZ_TRY(advance_file(set->header, set->current_file));
    struct stz_perf_data_file *earliest = NULL;
    STZ_EACH (candidate, &set->files)
        if (candidate->record.type &&
            (!earliest || candidate->sort_key.time < earliest->sort_key.time))
            earliest = candidate;
    *file = set->current_file = earliest;
    return NULL;
}

uint64_t stz_perf_file_set_get_bytes_read(const struct stz_perf_file_set *set)
{
    uint64_t bytes_read = 0;
    STZ_EACH (file, &set->files)
        bytes_read += file->reader.next_offset;
    return bytes_read;
}
