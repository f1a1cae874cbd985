/* Streams the segments through ISA-L's deflate, on a worker thread. */
#include "convert/io/gzip_writer.h"

#include "util/limit_check.h"
#include "util/worker_thread.h"

#include <isa-l/igzip_lib.h>

enum { COMPRESSION_LEVEL = 2, OUTPUT_INCREMENT = 64 << 10 };

/* While `worker` has a task, only that task may access the other fields. */
struct stz_gzip_writer {
    struct stz_pool pool;
    stz_byte_vector segment, output;
    struct isal_zstream deflater;
    uint8_t level_buffer[ISAL_DEF_LVL2_DEFAULT];
    struct stz_worker worker;
};

struct stz_error *stz_gzip_writer_create(struct stz_gzip_writer **writer)
{
    STZ_TRY(stz_check_allocation(*writer = STZ_CREATE_OWNER((struct stz_allocator){0},
                                                            struct stz_gzip_writer)));
    struct isal_zstream *deflater = &(*writer)->deflater;
    isal_deflate_init(deflater);
    deflater->gzip_flag = IGZIP_GZIP;
    deflater->level = COMPRESSION_LEVEL;
    deflater->level_buf = (*writer)->level_buffer;
    deflater->level_buf_size = sizeof(*writer)->level_buffer;
    return NULL;
}

void stz_gzip_writer_destroy(struct stz_gzip_writer *writer)
{
    if (!writer)
        return;
    stz_worker_deinit(&writer->worker);
    stz_pool_deinit(&writer->pool);
}

static struct stz_error *compress_segment(struct stz_gzip_writer *writer,
                                          const stz_byte_vector *segment)
{
    struct isal_zstream *deflater = &writer->deflater;
    STZ_TRY(stz_value_check_limit("the size of a gzip input segment", segment->count, UINT32_MAX));
    deflater->next_in = segment->items;
    deflater->avail_in = (uint32_t)segment->count;
    while (deflater->end_of_stream ? deflater->internal_state.state != ZSTATE_END
                                   : deflater->avail_in > 0) {
        STZ_TRY(
            STZ_RESERVE(&writer->pool, &writer->output, writer->output.count + OUTPUT_INCREMENT));
        deflater->next_out = writer->output.items + writer->output.count;
        deflater->avail_out = OUTPUT_INCREMENT;
        int status = isal_deflate(deflater);
        if (status != COMP_OK)
            return stz_error_create(STZ_ERROR_UNSUPPORTED, "isal_deflate failed with status %d",
                                    status);
        writer->output.count += OUTPUT_INCREMENT - deflater->avail_out;
    }
    return NULL;
}

static struct stz_error *run_compression_task(void *context)
{
    struct stz_gzip_writer *writer = context;
    return compress_segment(writer, &writer->segment);
}

struct stz_error *stz_gzip_writer_add_segment(struct stz_gzip_writer *writer,
                                              stz_byte_vector *segment)
{
    STZ_TRY(stz_worker_await_task(&writer->worker));
    STZ_SWAP(writer->segment, *segment);
    segment->count = 0;
    stz_worker_start_task(&writer->worker, run_compression_task, writer);
    return NULL;
}

struct stz_error *stz_gzip_writer_finish(struct stz_gzip_writer *writer,
                                         const stz_byte_vector *last_segment, struct stz_sink sink)
{
    STZ_TRY(stz_worker_await_task(&writer->worker));
    writer->deflater.end_of_stream = true;
    STZ_TRY(compress_segment(writer, last_segment));
    return sink.write(sink.context, writer->output.items, writer->output.count);
}
