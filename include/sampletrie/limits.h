/*
 * The limits of the file format, the analysis and the importers. Exceeding one is an
 * STZ_ERROR_LIMIT whose message states the limit, except where noted.
 */
#ifndef SAMPLETRIE_LIMITS_H
#define SAMPLETRIE_LIMITS_H

#include <stdint.h>

/* ---- Samples and metadata ---- */

#define STZ_MAX_STACK_DEPTH 65535             /* pcs per sample */
#define STZ_MAX_INLINE_DEPTH 1024             /* functions in the inline stack of one address */
#define STZ_MAX_STACK_WORDS 16                /* stack words per sample */
#define STZ_MAX_VALUE_TYPES 64                /* value types per capture */
#define STZ_MAX_EXPONENT 18                   /* decimal places of a value type */
#define STZ_MAX_LABELS 256                    /* labels per label set */
#define STZ_MAX_ID INT32_MAX                  /* rows per metadata table */
#define STZ_MAX_NAME_LENGTH (1 << 20)         /* bytes per string */
#define STZ_MAX_TIME ((INT64_C(1) << 62) - 1) /* nanoseconds: 146 years */

/* ---- Analysis ---- */

/* Duplicate name bytes: the total, over all colliding names, of the bytes after the first KiB. */
#define STZ_MAX_LONG_NAMESAKES (32 << 20)
/* Anonymous ranges (native code with neither name nor function) per process. */
#define STZ_MAX_NAMELESS_RANGES 65536
/* Re-resolved frames per block: those looked up again because the code at their address changed. */
#define STZ_MAX_RETRACED_FRAMES (1 << 23)

/* ---- Chunks and compression ---- */

#define STZ_MAX_CHUNK_SIZE (32 << 20) /* decompressed bytes per chunk */
#define STZ_MAX_CHUNK_ROWS (1 << 18)  /* samples, frees or metadata rows per chunk */
#define STZ_MAX_CHUNK_CELLS (3 << 20) /* column values per chunk, over all its columns */

/* The maximum decompressed size in bytes of an input of `stored_size` bytes. */
#define STZ_MAX_EXPANSION_BASE (64 << 20)
#define STZ_MAX_EXPANSION_RATIO 1024
#define STZ_MAX_EXPANSION(stored_size)                                                             \
    (STZ_MAX_EXPANSION_BASE + STZ_MAX_EXPANSION_RATIO * (uint64_t)(stored_size))
/* The ratio for gzip. It is lower because no gzip stream expands by more than 1,032 times. */
#define STZ_MAX_GZIP_EXPANSION_RATIO 256

#define STZ_MAX_ZSTD_WINDOW (128 << 20) /* bytes; what `zstd --long` writes and `zstd -d` reads */
#define STZ_MAX_WRAPPINGS 4             /* encoding layers, such as gzip, around one file */

/* ---- External formats ---- */

#define STZ_MAX_LINE_LENGTH (32 << 20)       /* bytes per line of a text format or a perf map */
#define STZ_MAX_PERF_SECTION_SIZE (64 << 20) /* bytes of events or build ids in perf.data */
#define STZ_MAX_PPROF_STRINGS (1 << 23)      /* entries in a pprof string table */
#define STZ_MAX_PPROF_COMMENTS 65536         /* comments per pprof profile */
#define STZ_MAX_PPROF_SIZE INT32_MAX         /* decompressed bytes; protobuf's own limit */
#define STZ_MAX_DART_NAME_LENGTH 1024        /* bytes in a perf map name that is decoded */
#define STZ_MAX_PERFETTO_PACKET (128 << 20)  /* bytes per packet, serialized or parsed */
#define STZ_MAX_JSON_TEXT (512 << 20)        /* bytes per JSON string, such as base64 samples */
#define STZ_MAX_JSON_NESTING (1 << 18)       /* depth of nested JSON arrays and objects */
#define STZ_MAX_DART_OWNERS 128              /* a Dart function and its nested owners */
#define STZ_MAX_VM_RESPONSE_SIZE (1 << 30)   /* bytes per response to `record --vm-service` */
#define STZ_MAX_VM_ISOLATES 4096             /* isolates that it records at one time */
#define STZ_MAX_FIREFOX_THREADS 65536        /* threads per Firefox Profiler file */
#define STZ_MAX_GECKO_COLUMNS 64             /* columns in the schema of a Gecko table */
#define STZ_MAX_TRACE_PROCESSES 4096         /* imported processes per trace or JFR file */
#define STZ_MAX_JFR_CHUNK_SIZE INT32_MAX     /* bytes per JFR chunk */
#define STZ_MAX_JFR_TYPES 65536              /* types per JFR chunk */
#define STZ_MAX_JFR_NESTING 32               /* depth of JFR metadata, and of a value */
#define STZ_MAX_JFR_TEXT (256 << 20)         /* bytes of names decoded from one JFR chunk */
#define STZ_MAX_OTLP_SIZE INT32_MAX          /* bytes per OTLP message; protobuf's own limit */
#define STZ_MAX_OTLP_ENTRIES (1 << 23)       /* entries per OTLP table; functions per file */
#define STZ_MAX_OTLP_PROFILES (1 << 20)      /* resources, scopes or profiles per OTLP message */
#define STZ_MAX_OTLP_OBSERVATIONS (1 << 25)  /* values or timestamps per OTLP message */
#define STZ_MAX_MAP_SEGMENTS (1 << 25)       /* segments per source map */
#define STZ_MAX_INHERITED_MAPPINGS (1 << 24) /* mappings copied by all forks in a recording */
#define STZ_MAX_SYMBOL_LENGTH (1 << 16)      /* bytes; a longer ELF name or path is ignored */
#define STZ_MAX_SOURCE_SIZE (256 << 20)      /* bytes of a source file that is displayed */

#endif
