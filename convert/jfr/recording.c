/* Reads only numbers from the events that describe a recording: their strings can hold secrets. */
#include "convert/jfr/recording.h"

#include <stdlib.h>

/* async-profiler's defaults, in nanoseconds. */
enum { DEFAULT_CPU_INTERVAL = 10000000, DEFAULT_WALL_INTERVAL = 50000000 };

static enum stz_jfr_trigger parse_trigger(const char *event_name)
{
    static const char *const cpu_names[] = {"cpu", "itimer", "ctimer", "cpu-clock"};
    for (size_t i = 0; i < STZ_COUNT_OF(cpu_names); i++)
        if (strcmp(event_name, cpu_names[i]) == 0)
            return STZ_JFR_TRIGGER_CPU;
    return strcmp(event_name, "wall") == 0 ? STZ_JFR_TRIGGER_WALL : STZ_JFR_TRIGGER_UNKNOWN;
}

static struct stz_error *apply_setting(struct stz_jfr_recording *recording,
                                       const struct stz_jfr_chunk *chunk,
                                       struct stz_jfr_text_reader *reader,
                                       const struct stz_jfr_record *setting)
{
    const struct stz_jfr_type *subject =
        stz_jfr_metadata_find_type(&chunk->metadata, setting->values[STZ_JFR_ID]);
    if (!subject)
        return NULL;
    bool is_execution = subject->kind == STZ_JFR_EXECUTION_SAMPLE;
    STZ_TRY(stz_jfr_text_reader_read_field(reader, chunk, setting, STZ_JFR_NAME));
    size_t value_start = ++reader->text.count;
    STZ_TRY(stz_jfr_text_reader_append_field(reader, chunk, setting, STZ_JFR_VALUE));
    const char *name = reader->text.items, *value = name + value_start;
    int64_t number = strtoll(value, NULL, 10);

    /* async-profiler's settings start with "event". Only the JDK's sampler has a "period". */
    if (strcmp(name, "event") == 0 || (is_execution && strcmp(name, "period") == 0)) {
        recording->trigger = parse_trigger(value);
        recording->has_wall_sampler = false;
        recording->interval = recording->wall_interval = 0;
    } else if (is_execution && strcmp(name, "interval") == 0) {
        recording->interval = STZ_MAX(number, 0);
    } else if (is_execution && strcmp(name, "wall") == 0 && number >= 0) {
        recording->has_wall_sampler = true;
        recording->wall_interval = number;
    }
    return NULL;
}

struct stz_error *stz_jfr_recording_read_chunk(struct stz_jfr_recording *recording,
                                               const struct stz_jfr_chunk *chunk,
                                               struct stz_jfr_text_reader *reader)
{
    STZ_EACH (position, &chunk->description_positions) {
        struct stz_cursor events = stz_jfr_chunk_get_cursor(chunk, *position);
        struct stz_jfr_event event;
        stz_jfr_read_event(&events, &event);
        const struct stz_jfr_type *type =
            stz_jfr_metadata_find_type(&chunk->metadata, event.type_id);
        struct stz_jfr_record record;
        STZ_TRY(stz_jfr_record_read(&event.fields, type, &record));
        if (type->kind == STZ_JFR_ACTIVE_SETTING)
            STZ_TRY(apply_setting(recording, chunk, reader, &record));
        else if (type->kind == STZ_JFR_JVM_INFORMATION)
            recording->pid = (uint32_t)record.values[STZ_JFR_ID];
        else if (type->kind == STZ_JFR_DATA_LOSS)
            recording->lost_size += record.values[STZ_JFR_AMOUNT];
        else
            recording->lost_sample_count += (uint32_t)record.values[STZ_JFR_AMOUNT];
    }
    return NULL;
}

int64_t stz_jfr_recording_get_cpu_interval(const struct stz_jfr_recording *recording)
{
    return recording->interval ? recording->interval : DEFAULT_CPU_INTERVAL;
}

int64_t stz_jfr_recording_get_wall_interval(const struct stz_jfr_recording *recording)
{
    int64_t interval = recording->has_wall_sampler ? recording->wall_interval : recording->interval;
    return interval ? interval : DEFAULT_WALL_INTERVAL;
}
