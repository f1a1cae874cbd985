/* Reads and sorts the next batch of records on a worker thread. See batch_reader.h. */
#include "convert/perf/batch_reader.h"

struct stz_error *stz_perf_batch_reader_init(struct stz_perf_batch_reader *reader,
                                             struct stz_input input, const char *path,
                                             struct stz_perf_header *header)
{
    *reader = (struct stz_perf_batch_reader){0};
    return stz_perf_file_set_open_files(&reader->file_set, input, path, header);
}

void stz_perf_batch_reader_deinit(struct stz_perf_batch_reader *reader)
{
    stz_worker_deinit(&reader->worker);
    stz_perf_queue_deinit(&reader->queue);
    stz_perf_file_set_deinit(&reader->file_set);
}

/* Reads until the queue is full or an unordered record is found. `context` is the batch reader. */
static struct stz_error *fill_queue(void *context)
{
    struct stz_perf_batch_reader *reader = context;
    while (!reader->queue.is_full && !reader->unordered_file) {
        struct stz_perf_data_file *file;
        STZ_TRY(stz_perf_file_set_read_record(&reader->file_set, &file));
        reader->is_at_end = !file;
        if (!file)
            STZ_TRY(stz_perf_queue_flush_records(&reader->queue));
        else if (file->record.type < STZ_PERF_FIRST_TOOL_RECORD &&
                 file->sort_key.event_index != STZ_NO_INDEX)
            STZ_TRY(stz_perf_queue_add_record(&reader->queue, &file->record, file->sort_key));
        else if (file->record.type == STZ_PERF_RECORD_FINISHED_ROUND)
            STZ_TRY(stz_perf_queue_end_round(&reader->queue));
        else
            reader->unordered_file = file;
    }
    return NULL;
}

struct stz_error *stz_perf_batch_reader_read_batch(struct stz_perf_batch_reader *reader,
                                                   struct stz_perf_read_result *result)
{
    STZ_TRY(stz_worker_await_task(&reader->worker));
    /* The worker has not run before the first call, or after an unordered record. */
    STZ_TRY(fill_queue(reader));
    *result = (struct stz_perf_read_result){.unordered_file = STZ_MOVE(reader->unordered_file)};
    if (result->unordered_file)
        return NULL;

    *result = (struct stz_perf_read_result){
        .batch = stz_perf_queue_take_batch(&reader->queue),
        .bytes_read = stz_perf_file_set_get_bytes_read(&reader->file_set),
        .total_size = reader->file_set.total_size,
        .is_last = reader->is_at_end,
    };
    if (!reader->is_at_end)
        stz_worker_start_task(&reader->worker, fill_queue, reader);
    return NULL;
}
