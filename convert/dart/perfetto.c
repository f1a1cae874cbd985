/*
 * Reads a Perfetto trace packet by packet. A trace is a protobuf message with one repeated field;
 * perfetto.proto has the parts that are used.
 */
#include "convert/dart/perfetto.h"

#include "convert/dart/dart.h"
#include "convert/dart/interned_data.h"
#include "convert/protobuf/wire.h"
#include "util/limit_check.h"
#include "util/protobuf_allocator.h"

enum {
    PACKET_TAG = 1 << STZ_WIRE_TYPE_BITS | STZ_WIRE_BYTES,
    MAX_PACKET_HEADER_SIZE = 1 + STZ_MAX_VARINT_SIZE, /* the tag and the length */
};

static const char packet_limit_name[] = "the size of a Perfetto packet";

/* An unpacked packet. */
struct packet {
    struct stz_pool pool;
    struct stz_protobuf_allocator allocator_state;
    const StzPerfetto__Packet *message; /* NULL if it is malformed, or allocation failed */
};

struct trace {
    struct stz_dart_writer *writer;
    enum stz_perfetto_origin origin;
    struct stz_snapshots snapshots;
    struct stz_interned_data interned;
    STZ_VECTOR(struct stz_name) thread_names; /* pending until a sample gives the pid */
    struct stz_map sampled_tids;
    struct stz_map listed_tids; /* those that have a thread descriptor */
    bool has_process_descriptor;
};

static void packet_deinit(struct packet *packet)
{
    stz_pool_deinit(&packet->pool);
}

static void trace_deinit(struct trace *trace)
{
    stz_snapshots_deinit(&trace->snapshots);
}

static void unpack_packet(struct stz_cursor bytes, struct packet *packet)
{
    packet->allocator_state =
        (struct stz_protobuf_allocator){.pool = &packet->pool, .budget = STZ_MAX_PERFETTO_PACKET};
    ProtobufCAllocator allocator = stz_protobuf_allocator_get_callbacks(&packet->allocator_state);
    packet->message = stz_perfetto__packet__unpack(&allocator, bytes.size, bytes.bytes);
}

/* Consumes one packet and stores its `*offset`. At the end, leaves `packet->message` NULL. */
static struct stz_error *read_packet(struct stz_stream *stream, struct packet *packet,
                                     uint64_t *offset)
{
    struct stz_cursor window;
    STZ_TRY(stz_stream_peek(stream, MAX_PACKET_HEADER_SIZE, &window));
    *offset = stz_cursor_get_offset(&window);
    if (!stz_cursor_get_remaining(&window))
        return NULL;
    uint64_t tag = stz_cursor_read_varint(&window);
    if (tag != PACKET_TAG)
        return STZ_MALFORMED("the field tag is %" PRIu64
                             ": expected a Perfetto packet, whose tag is %d",
                             tag, PACKET_TAG);
    uint64_t size = stz_cursor_read_varint(&window);
    size_t header_size = window.position;
    if (!window.overrun) {
        STZ_TRY(
            stz_stream_peek(stream, header_size + STZ_MIN(size, STZ_MAX_PERFETTO_PACKET), &window));
        stz_cursor_read_array(&window, header_size, 1);
    }
    if (size > STZ_MAX_PERFETTO_PACKET &&
        stz_cursor_get_remaining(&window) >= STZ_MAX_PERFETTO_PACKET)
        return stz_value_check_limit(packet_limit_name, size, STZ_MAX_PERFETTO_PACKET);
    struct stz_cursor bytes = stz_cursor_read_slice(&window, size);
    if (window.overrun)
        return STZ_MALFORMED("a Perfetto packet is truncated");

    unpack_packet(bytes, packet);
    stz_stream_consume(stream, window.position);
    STZ_TRY(stz_protobuf_allocator_check_failure(&packet->allocator_state, packet_limit_name));
    return packet->message ? NULL : STZ_MALFORMED("a Perfetto packet is malformed");
}

static struct stz_error *write_thread_names(struct trace *trace)
{
    if (!trace->writer->process)
        return NULL;
    STZ_EACH (name, &trace->thread_names) {
        name->process = trace->writer->process;
        STZ_TRY(stz_writer_add_name(trace->writer->job->writer, name));
    }
    trace->thread_names.count = 0;
    return NULL;
}

static struct stz_error *handle_track_descriptor(struct trace *trace,
                                                 const StzPerfetto__TrackDescriptor *track)
{
    const StzPerfetto__Thread *thread = track->thread;
    trace->has_process_descriptor |= track->has_process;
    if (!thread)
        return NULL;
    struct stz_pool *pool = &trace->writer->pool;
    uint32_t tid = (uint32_t)thread->tid;
    STZ_TRY(STZ_INTERN(pool, &trace->listed_tids, &tid, &(uint32_t){0}));
    if (!thread->name)
        return NULL;
    struct stz_name name = {STZ_NAME_THREAD, .number = tid};
    STZ_TRY(stz_check_allocation(name.text = stz_pool_duplicate_string(pool, thread->name)));
    return STZ_PUSH(pool, &trace->thread_names, name);
}

static struct stz_error *add_sample(struct trace *trace, const StzPerfetto__Packet *packet)
{
    struct stz_dart_writer *writer = trace->writer;
    const StzPerfetto__Sample *source = packet->sample;
    if (!writer->process)
        writer->pid = source->pid;
    if (writer->pid != source->pid)
        return STZ_MALFORMED("a sample of a second process: its pid is %" PRIu32
                             ", expected %" PRIu32,
                             source->pid, writer->pid);
    if (packet->timestamp > STZ_MAX_TIME)
        return STZ_MALFORMED("a sample's timestamp is %" PRIu64 ": expected at most %" PRId64,
                             packet->timestamp, (int64_t)STZ_MAX_TIME);
    STZ_TRY(stz_dart_writer_begin_process(writer));
    STZ_TRY(STZ_INTERN(&writer->pool, &trace->sampled_tids, &source->tid, &(uint32_t){0}));

    const uint64_t *addresses = NULL;
    size_t depth = 0;
    if (source->callstack_id)
        STZ_TRY(stz_interned_data_resolve_callstack(&trace->interned, source->callstack_id,
                                                    &addresses, &depth));
    struct stz_dart_sample sample = {
        .time = (int64_t)packet->timestamp,
        .thread = source->tid,
        .flags = packet->has_timestamp ? 0 : STZ_SAMPLE_NO_TIME,
    };
    if (trace->origin == STZ_PERFETTO_FETCHED)
        STZ_TRY(stz_dart_writer_warn_if_wrapped(writer, &sample));
    return stz_snapshots_add_sample(&trace->snapshots, &sample, addresses, depth);
}

static struct stz_error *handle_packet(struct trace *trace, const StzPerfetto__Packet *packet)
{
    if (packet->has_compressed_packets)
        return stz_error_create(
            STZ_ERROR_UNSUPPORTED,
            "compressed Perfetto packets are not supported: expected a trace from the Dart VM");
    /* The samples of each isolate follow a clock snapshot, and start at the buffer's first slot. */
    if (packet->has_clock_snapshot)
        trace->writer->first_time = 0;
    STZ_TRY(stz_interned_data_add_packet(&trace->interned, packet));
    if (packet->track_descriptor)
        STZ_TRY(handle_track_descriptor(trace, packet->track_descriptor));
    if (packet->sample)
        STZ_TRY(add_sample(trace, packet));
    if (packet->module_symbols)
        STZ_TRY(stz_snapshots_add_symbols(&trace->snapshots, packet->module_symbols));
    return write_thread_names(trace);
}

/*
 * Detects truncation between two packets. The VM starts a streamed trace with a process descriptor,
 * and ends it with a descriptor for every thread that it has had.
 */
static struct stz_error *check_trace_complete(const struct trace *trace)
{
    if (trace->origin != STZ_PERFETTO_STREAMED || !trace->has_process_descriptor)
        return NULL;
    if (!trace->listed_tids.count)
        return STZ_MALFORMED("the Perfetto trace is truncated: its final thread list is missing");
    const uint32_t *tids = STZ_KEYS(&trace->sampled_tids, uint32_t);
    for (size_t i = 0; i < trace->sampled_tids.count; i++)
        if (STZ_FIND(&trace->listed_tids, &tids[i]) == STZ_NO_INDEX)
            return STZ_MALFORMED(
                "the Perfetto trace is truncated: its final thread list is missing thread %" PRIu32,
                tids[i]);
    return NULL;
}

static struct stz_error *read_packets(struct stz_stream *stream, struct trace *trace)
{
    for (uint64_t offset = 0;;) {
        STZ_SCOPED(packet) packet = {0};
        struct stz_error *error = read_packet(stream, &packet, &offset);
        if (packet.message)
            error = handle_packet(trace, packet.message);
        else if (!error)
            error = check_trace_complete(trace);
        if (error || !packet.message)
            return stz_error_add_offset(error, offset);
    }
}

struct stz_error *stz_perfetto_read_trace(struct stz_stream *stream,
                                          enum stz_perfetto_origin origin,
                                          struct stz_dart_writer *writer)
{
    STZ_SCOPED(trace) trace = {.writer = writer, .origin = origin};
    /* Whenever the JIT VM flushes its buffer, it writes the earlier samples again. */
    writer->repeats_samples = true;
    stz_snapshots_init(&trace.snapshots, writer);
    stz_interned_data_init(&trace.interned, &trace.snapshots);
    /* The samples before malformed input are still written. */
    STZ_AUTO(stz_error) *read_error = read_packets(stream, &trace);
    if (!read_error || read_error->code == STZ_ERROR_MALFORMED)
        STZ_TRY(stz_snapshots_write_samples(&trace.snapshots));
    return STZ_MOVE(read_error);
}

struct stz_error *stz_dart_import_perfetto(struct stz_import_job *job)
{
    STZ_SCOPED(stz_dart_writer) writer;
    stz_dart_writer_init(&writer, job, 0);
    struct stz_error *error = stz_perfetto_read_trace(job->stream, STZ_PERFETTO_STREAMED, &writer);
    if (!error && !writer.sample_count)
        return stz_error_create(STZ_ERROR_UNSUPPORTED,
                                "at byte 0: the Perfetto trace contains no CPU samples; "
                                "streamTimelineTo needs enableProfiler: true");
    return stz_import_job_recover_samples(job, writer.sample_count, error);
}

/* pprof files and text may start with the same tag, but not with such a packet. */
enum stz_probe_score stz_dart_probe_perfetto(struct stz_cursor prefix)
{
    if (stz_cursor_read_varint(&prefix) != PACKET_TAG)
        return STZ_PROBE_NONE;
    struct stz_cursor bytes = stz_cursor_read_slice(&prefix, stz_cursor_read_varint(&prefix));
    if (prefix.overrun ||
        (stz_cursor_get_remaining(&prefix) && stz_cursor_read_varint(&prefix) != PACKET_TAG))
        return STZ_PROBE_NONE;
    STZ_SCOPED(packet) packet = {0};
    unpack_packet(bytes, &packet);
    const StzPerfetto__Packet *message = packet.message;
    bool starts_trace =
        message && message->has_sequence_id &&
        (message->has_clock_snapshot || message->track_descriptor || message->interned_data);
    return starts_trace ? STZ_PROBE_LIKELY : STZ_PROBE_NONE;
}
