/* Writes the Dart VM's source, process, functions, tags and samples. */
#include "convert/dart/sample_writer.h"

#include <ctype.h>
#include <stdio.h>

/* A response does not identify its isolate, so the isolate is named after the file. */
static struct stz_error *write_isolate_name(struct stz_dart_writer *writer)
{
    const char *file = writer->job->path ? basename(writer->job->path) : "isolate";
    const char *extension = strstr(file, ".json");
    int length = (int)(extension ? (size_t)(extension - file) : strlen(file));
    struct stz_name name = {STZ_NAME_ISOLATE, .process = writer->process,
                            .number = writer->isolate};
    name.text = writer->isolate == 1 ? stz_pool_format_string(&writer->pool, "%.*s", length, file)
                                     : stz_pool_format_string(&writer->pool, "%.*s #%" PRIu64,
                                                              length, file, name.number);
    STZ_TRY(stz_check_allocation(name.text));
    return stz_writer_add_name(writer->job->writer, &name);
}

struct stz_error *stz_dart_writer_begin_process(struct stz_dart_writer *writer)
{
    if (writer->process)
        return NULL;
    struct stz_source source = {.name = "Dart VM", .period = writer->period_ns};
    if (writer->period_ns) {
        source.period_type = "cpu";
        source.period_unit = "nanoseconds";
    }
    /* Responses with the same clock name, and so the same pid, share a timeline. */
    if (writer->pid)
        STZ_TRY(stz_check_allocation(
            source.clock = stz_pool_format_string(&writer->pool, "Dart VM %" PRIu32, writer->pid)));
    STZ_TRY(stz_writer_add_source(writer->job->writer, &source, &writer->source));
    struct stz_process process = {
        .source = writer->source,
        .pid = writer->pid,
        .flags = STZ_PROCESS_MADE_UP_ADDRESSES,
    };
    STZ_TRY(stz_writer_add_process(writer->job->writer, &process, &writer->process));
    stz_stack_builder_init(&writer->builder, writer->job->writer, writer->process,
                           STZ_DART_RANGE_SIZE);
    return writer->isolate ? write_isolate_name(writer) : NULL;
}

void stz_dart_writer_init(struct stz_dart_writer *writer, struct stz_import_job *job,
                          uint64_t isolate)
{
    *writer = (struct stz_dart_writer){.job = job, .isolate = isolate};
    stz_sample_history_begin_document(job->history);
}

void stz_dart_writer_deinit(struct stz_dart_writer *writer)
{
    stz_stack_builder_deinit(&writer->builder);
    stz_pool_deinit(&writer->pool);
}

struct stz_error *stz_dart_writer_add_note(struct stz_dart_writer *writer, enum stz_note_kind kind,
                                           uint64_t count, const char *text)
{
    return stz_writer_add_note(writer->job->writer,
                               &(struct stz_note){writer->source, kind, count, text});
}

/* ---- Functions and their addresses ---- */

static void decode_percent_escapes(char *text)
{
    char *destination = text;
    for (; *text; text++) {
        if (text[0] == '%' && isxdigit((unsigned char)text[1]) &&
            isxdigit((unsigned char)text[2])) {
            *destination++ = (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
            text += 2;
        } else {
            *destination++ = *text;
        }
    }
    *destination = '\0';
}

/* If `*url` is a file: URL, replaces it with a path that is allocated in `pool`. */
static struct stz_error *convert_file_url(struct stz_pool *pool, const char **url)
{
    static const char prefix[] = "file:///";
    if (!*url || strncmp(*url, prefix, strlen(prefix)) != 0)
        return NULL;
    char *path = stz_pool_duplicate_string(pool, *url + strlen(prefix) - 1);
    STZ_TRY(stz_check_allocation(path));
    decode_percent_escapes(path);
    *url = path;
    return NULL;
}

struct stz_error *stz_dart_writer_add_function(struct stz_dart_writer *writer,
                                               struct stz_function function, stz_id *id)
{
    STZ_SCOPED(stz_pool) scratch = {0};
    STZ_TRY(convert_file_url(&scratch, &function.file));
    return stz_writer_add_function(writer->job->writer, &function, id);
}

struct stz_error *stz_dart_writer_intern_frame(struct stz_dart_writer *writer,
                                               struct stz_function function, uint64_t *address)
{
    STZ_SCOPED(stz_pool) scratch = {0};
    STZ_TRY(convert_file_url(&scratch, &function.file));
    bool has_script = function.file && *function.file;
    struct stz_named_frame frame = {function, has_script ? STZ_CODE_MANAGED : STZ_CODE_NATIVE};
    return stz_stack_builder_intern_frame(&writer->builder, &frame, address);
}

/* ---- Tags and samples ---- */

enum tag_state {
    TAG_UNWRITTEN, /* its name has not been written */
    TAG_ORDINARY,
    TAG_EXIT, /* the thread has left Dart code, so reports show the tag as the leaf frame */
};

struct stz_error *stz_dart_writer_intern_tag(struct stz_dart_writer *writer,
                                             struct stz_dart_tags *tags, const char *name,
                                             uint32_t *id)
{
    uint32_t index;
    STZ_TRY(stz_map_intern_bytes(&writer->pool, &tags->names, name, strlen(name) + 1, &index));
    *id = index + 1;
    return STZ_EXTEND(&writer->pool, &tags->states, *id + 1);
}

/* Returns false for a tag such as GCNewSpace, which names work outside Dart code. */
static bool is_ordinary_vm_tag(const char *text)
{
    static const char *const ordinary_names[] = {
        "Dart", "DartCompiled", "DartInterpreted", "VM", "Idle", "Embedder", ""};
    for (size_t i = 0; i < STZ_COUNT_OF(ordinary_names); i++)
        if (strcmp(text, ordinary_names[i]) == 0)
            return true;
    return false;
}

/*
 * Writes `name` if this is the tag's first use. Adds STZ_SAMPLE_EXIT_FRAME to `*flags` for an exit
 * tag.
 */
static struct stz_error *apply_tag(struct stz_dart_writer *writer, struct stz_dart_tags *tags,
                                   struct stz_name name, uint32_t *flags)
{
    if (!name.number)
        return NULL;
    if (tags->states.items[name.number] == TAG_UNWRITTEN) {
        size_t size;
        name.source = writer->source;
        name.text = stz_map_get_key_bytes(&tags->names, (uint32_t)name.number - 1, &size);
        if (name.kind == STZ_NAME_VM_TAG && !name.tag_class && !is_ordinary_vm_tag(name.text))
            name.tag_class = STZ_TAG_EXIT;
        STZ_TRY(stz_writer_add_name(writer->job->writer, &name));
        tags->states.items[name.number] = name.tag_class ? TAG_EXIT : TAG_ORDINARY;
    }
    if (tags->states.items[name.number] == TAG_EXIT)
        *flags |= STZ_SAMPLE_EXIT_FRAME;
    return NULL;
}

/* Allocations have their own value type, so that they are not summed with CPU samples. */
static struct stz_error *add_allocation_type(struct stz_dart_writer *writer)
{
    static const struct stz_value_type type = {"allocations", "count"};
    STZ_TRY(stz_writer_add_value_type(writer->job->writer, &type, &writer->allocation_value_type));
    return stz_dart_writer_add_note(writer, STZ_NOTE_DEFAULT_VALUE, 0, type.name);
}

/*
 * The VM lists its ring buffer from slot 0, so after a wrap the oldest samples come last. A sample
 * that is older than the first one reveals this.
 */
struct stz_error *stz_dart_writer_warn_if_wrapped(struct stz_dart_writer *writer,
                                                  const struct stz_dart_sample *sample)
{
    if (writer->has_wrapped || sample->flags & STZ_SAMPLE_NO_TIME)
        return NULL;
    if (!writer->first_time)
        writer->first_time = sample->time;
    writer->has_wrapped = sample->time < writer->first_time;
    if (!writer->has_wrapped)
        return NULL;
    return stz_dart_writer_add_note(
        writer, STZ_NOTE_WARNING, 0,
        "the VM's sample buffer wrapped, so the start of the run is missing; "
        "dart --sample-buffer-duration=SECONDS run makes it larger");
}

/* Without a pid and a time, a sample cannot be identified, and is never a duplicate. */
static struct stz_error *detect_duplicate(struct stz_dart_writer *writer,
                                          const struct stz_dart_sample *sample, bool *is_duplicate)
{
    *is_duplicate = false;
    if (!writer->pid || sample->flags & STZ_SAMPLE_NO_TIME)
        return NULL;
    struct stz_sample_identity identity = {writer->pid, sample->thread, sample->time};
    /* A thread can allocate several objects in one microsecond. */
    if (sample->flags & STZ_SAMPLE_ALLOCATION)
        identity.object = (sample->class_id + 1) << 32 | sample->identity_hash;
    enum stz_sample_occurrence occurrence;
    STZ_TRY(stz_sample_history_add_sample(writer->job->history, &identity, &occurrence));
    *is_duplicate = occurrence == STZ_OCCURRENCE_IN_EARLIER_DOCUMENT ||
                    (occurrence == STZ_OCCURRENCE_IN_CURRENT_DOCUMENT && writer->repeats_samples);
    return NULL;
}

struct stz_error *stz_dart_writer_add_sample(struct stz_dart_writer *writer,
                                             const struct stz_dart_sample *sample,
                                             const uint64_t *addresses, size_t depth)
{
    bool is_duplicate;
    STZ_TRY(detect_duplicate(writer, sample, &is_duplicate));
    if (is_duplicate) {
        writer->sample_count++;
        return NULL;
    }

    uint32_t flags = sample->flags;
    struct stz_name vm_tag = {STZ_NAME_VM_TAG, .tag_class = sample->tag_class,
                              .number = sample->vm_tag};
    STZ_TRY(apply_tag(writer, &writer->vm_tags, vm_tag, &flags));
    STZ_TRY(apply_tag(writer, &writer->user_tags,
                      (struct stz_name){STZ_NAME_USER_TAG, .number = sample->user_tag}, &flags));

    bool is_allocation = flags & STZ_SAMPLE_ALLOCATION;
    if (is_allocation && !writer->allocation_value_type)
        STZ_TRY(add_allocation_type(writer));
    /* Tracing routes every allocation through the runtime. Its exit frame would hide the caller. */
    if (is_allocation)
        flags &= ~(uint32_t)STZ_SAMPLE_EXIT_FRAME;

    struct stz_sample output_sample = {
        .context = {.flags = flags,
                    .thread = sample->thread,
                    .isolate = writer->isolate,
                    .vm_tag = sample->vm_tag,
                    .user_tag = sample->user_tag,
                    .class_id = sample->class_id},
        .time = sample->time,

        .values = &(struct stz_value){writer->allocation_value_type, 1},
        .value_count = is_allocation,
    };
    STZ_TRY(stz_stack_builder_add_sample(&writer->builder, addresses, depth, &output_sample));
    writer->sample_count++;
    return NULL;
}
