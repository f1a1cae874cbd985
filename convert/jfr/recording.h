/* What a recording's events say about the recording itself: its settings, process and losses. */
#ifndef STZ_CONVERT_JFR_RECORDING_H
#define STZ_CONVERT_JFR_RECORDING_H

#include "convert/jfr/records.h"

/* What triggered async-profiler's execution samples. */
enum stz_jfr_trigger {
    STZ_JFR_TRIGGER_UNKNOWN, /* the JDK's own sampler, or an event that is not a clock */
    STZ_JFR_TRIGGER_CPU,
    STZ_JFR_TRIGGER_WALL,
};

/* It starts zeroed. A field keeps its value until a later chunk states another. */
struct stz_jfr_recording {
    uint32_t pid;
    enum stz_jfr_trigger trigger;
    bool has_wall_sampler;                 /* one that runs in addition to `trigger` */
    int64_t interval, wall_interval;       /* of `trigger` and that sampler; 0 is the default */
    uint64_t lost_sample_count, lost_size; /* totals; the size is in bytes of events */
};

/*
 * Updates `recording` from the events of `chunk`, whose constants are indexed. Fails like
 * stz_jfr_text_reader_append_field, which it calls with `reader`.
 */
STZ_MUST_USE struct stz_error *stz_jfr_recording_read_chunk(struct stz_jfr_recording *recording,
                                                            const struct stz_jfr_chunk *chunk,
                                                            struct stz_jfr_text_reader *reader);

/* Returns the nanoseconds that a CPU sample of `recording` stands for. */
int64_t stz_jfr_recording_get_cpu_interval(const struct stz_jfr_recording *recording);

/* Returns the nanoseconds that a wall-clock sample of `recording` stands for. */
int64_t stz_jfr_recording_get_wall_interval(const struct stz_jfr_recording *recording);

#endif
