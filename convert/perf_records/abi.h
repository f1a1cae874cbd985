/*
 * Constants of the perf.data format that <linux/perf_event.h> does not define: those of the perf
 * tool, and those of kernels that may be newer than the installed header.
 */
#ifndef STZ_CONVERT_PERF_RECORDS_ABI_H
#define STZ_CONVERT_PERF_RECORDS_ABI_H

#include <linux/perf_event.h>
#include <stdint.h>

#define STZ_PERF_MAGIC "PERFILE2"
#define STZ_PERF_BIG_ENDIAN_MAGIC "2ELIFREP"
enum { STZ_PERF_MAGIC_SIZE = 8 };

/* Types of the records that the perf tool writes, as opposed to the kernel. None has a time. */
enum stz_perf_tool_record_type {
    STZ_PERF_FIRST_TOOL_RECORD = 64,
    STZ_PERF_RECORD_ATTR = 64,
    STZ_PERF_RECORD_TRACING_DATA = 66,
    STZ_PERF_RECORD_BUILD_ID = 67,
    STZ_PERF_RECORD_FINISHED_ROUND = 68,
    STZ_PERF_RECORD_AUXTRACE = 71,
    STZ_PERF_RECORD_EVENT_UPDATE = 78,
    STZ_PERF_RECORD_FEATURE = 80,
    STZ_PERF_RECORD_COMPRESSED = 81,
    STZ_PERF_RECORD_COMPRESSED2 = 83,
    /* Far above every defined type. A header with this type or a higher one is invalid. */
    STZ_PERF_RECORD_TYPE_LIMIT = 256,
};

/* Bit numbers in the file header's bitmap of optional sections (HEADER_* in perf). */
enum stz_perf_feature {
    STZ_PERF_FEATURE_BUILD_ID = 2,
    STZ_PERF_FEATURE_ARCH = 6,
    STZ_PERF_FEATURE_EVENT_DESC = 12,
    STZ_PERF_FEATURE_SAMPLE_TIME = 21,
    STZ_PERF_FEATURE_DIR_FORMAT = 24,
    STZ_PERF_FEATURE_CPU_PMU_CAPS = 28,
    STZ_PERF_FEATURE_CLOCK_DATA = 29,
    STZ_PERF_FEATURE_PMU_CAPS = 31,
};

enum {
    /* Flags in a record's `misc`. Their meaning depends on the record type. */
    STZ_PERF_MISC_MMAP_BUILD_ID = 1 << 14,     /* MMAP2: has a build id in place of an inode */
    STZ_PERF_MISC_BUILD_ID_SIZE = 1 << 15,     /* BUILD_ID: the size field is valid */
    STZ_PERF_MISC_DROPPED_BY_FILTER = 1 << 15, /* LOST_SAMPLES: a BPF filter rejected them */

    STZ_PERF_FORMAT_LOST = 1 << 4,      /* in perf_event_attr.read_format */
    STZ_PERF_BRANCH_HW_INDEX = 1 << 17, /* in perf_event_attr.branch_sample_type */
    STZ_PERF_BRANCH_COUNTERS = 1 << 19, /* likewise */

    STZ_PERF_MAX_BUILD_ID_SIZE = 20, /* in bytes */
};

enum {
    STZ_PERF_RECORD_CALLCHAIN_DEFERRED = 22, /* a kernel record: see deferred.h */
};

/* `perf record --off-cpu` gives its summary samples times from this one up, to sort them last. */
#define STZ_PERF_OFF_CPU_SUMMARY_TIME (UINT64_MAX << 32)

/* Call chain marker: the user frames are in a later record. */
#define STZ_PERF_CONTEXT_USER_DEFERRED ((uint64_t)-640)

/* The pid in the kernel's mappings, and the path prefix of the kernel image's mapping. */
#define STZ_PERF_KERNEL_PID UINT32_MAX
#define STZ_PERF_KERNEL_NAME "[kernel.kallsyms]"

#endif
