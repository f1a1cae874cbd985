/* The table of file formats. This is the only file that refers to every format's directory. */
#include "convert/formats.h"

#include "convert/dart/dart.h"
#include "convert/firefox/firefox.h"
#include "convert/folded/folded.h"
#include "convert/jfr/jfr.h"
#include "convert/jsonl/jsonl.h"
#include "convert/otlp/otlp.h"
#include "convert/perf/perf.h"
#include "convert/perf_script/perf_script.h"
#include "convert/pprof/pprof.h"
#include "convert/pprof_legacy/pprof_legacy.h"
#include "convert/speedscope/export.h"
#include "convert/speedscope/import.h"
#include "convert/stack_dump/stack_dump.h"
#include "convert/svg/svg.h"
#include "convert/v8/v8.h"

#define CAPTURE_FORMAT_NAME "stz"
#define EXTENSIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Matches a chunk header anywhere in `prefix`, since a capture's start may be damaged. */
static enum stz_probe_score probe_capture(struct stz_cursor prefix)
{
    return stz_holds_capture(prefix.bytes, prefix.size) ? STZ_PROBE_CERTAIN : STZ_PROBE_NONE;
}

/*
 * Of two formats with the same score, the earlier row wins. perf precedes captures because the
 * stack memory in its samples may contain part of a capture. All others follow captures, because a
 * capture's damaged start may look like any format.
 */
static const struct stz_format formats[] = {
    {
        .info = {"perf", "perf.data from Linux perf", EXTENSIONS(".data"),
                 STZ_FORMAT_IMPORTS | STZ_FORMAT_BINARY},
        .probe = stz_perf_probe,
        .resolve_directory = stz_perf_resolve_directory,
        .import = stz_perf_import,
    },
    {
        .info = {CAPTURE_FORMAT_NAME, "a Sampletrie capture", EXTENSIONS(".stz"),
                 STZ_FORMAT_IMPORTS | STZ_FORMAT_BINARY},
        .probe = probe_capture,
        .defers_symbolization = true,
    },
    {
        .info = {"dart", "a Dart VM service response or DevTools export", EXTENSIONS(".json"),
                 STZ_FORMAT_IMPORTS},
        .probe_json = stz_dart_probe_json,
        .import = stz_dart_import_json,
    },
    {
        .info = {"perfetto", "a Perfetto trace from the Dart VM", EXTENSIONS(".pftrace"),
                 STZ_FORMAT_IMPORTS | STZ_FORMAT_BINARY},
        .probe = stz_dart_probe_perfetto,
        .import = stz_dart_import_perfetto,
    },
    {
        .info = {"v8", "a V8 CPU profile or sampling heap profile",
                 EXTENSIONS(".cpuprofile", ".heapprofile"), STZ_FORMAT_IMPORTS},
        .probe_json = stz_v8_probe_profile,
        .import = stz_v8_import_profile,
    },
    {
        .info = {"chrome", "a Chrome trace with V8 samples or with spans", EXTENSIONS(".json"),
                 STZ_FORMAT_IMPORTS},
        .probe_json = stz_v8_probe_trace,
        .import = stz_v8_import_trace,
    },
    {
        .info = {"speedscope", "a speedscope file", EXTENSIONS(".speedscope.json"),
                 STZ_FORMAT_IMPORTS | STZ_FORMAT_EXPORTS | STZ_FORMAT_SINGLE_VALUE,
                 STZ_EXPORT_SPEEDSCOPE},
        .probe_json = stz_speedscope_probe,
        .import = stz_speedscope_import,
        .export = stz_speedscope_export,
    },
    {
        .info = {"firefox", "a Firefox Profiler file", EXTENSIONS(".firefox.json"),
                 STZ_FORMAT_IMPORTS | STZ_FORMAT_EXPORTS | STZ_FORMAT_SINGLE_VALUE,
                 STZ_EXPORT_FIREFOX},
        .probe_json = stz_firefox_probe,
        .import = stz_firefox_import,
        .export = stz_firefox_export,
    },
    {
        /* It precedes the other text formats, because a frame name can have any form. */
        .info = {"folded", "folded stacks, one per line",
                 EXTENSIONS(".folded", ".collapsed", ".txt"),
                 STZ_FORMAT_IMPORTS | STZ_FORMAT_EXPORTS | STZ_FORMAT_SINGLE_VALUE,
                 STZ_EXPORT_FOLDED},
        .probe = stz_folded_probe,
        .import = stz_folded_import,
        .export = stz_folded_export,
    },
    {
        .info = {"pprof-legacy", "a gperftools or jemalloc profile, or Go's text",
                 EXTENSIONS(".heap"), STZ_FORMAT_IMPORTS},
        .probe = stz_pprof_legacy_probe,
        .import = stz_pprof_legacy_import,
    },
    {
        /* It precedes perf-script, because its frames can have the same form. */
        .info = {"bpftrace", "maps with stacks that bpftrace prints", EXTENSIONS(".bpftrace"),
                 STZ_FORMAT_IMPORTS},
        .probe = stz_bpftrace_probe,
        .import = stz_bpftrace_import,
    },
    {
        .info = {"dtrace", "aggregations with stacks that DTrace prints", EXTENSIONS(".dtrace"),
                 STZ_FORMAT_IMPORTS},
        .probe = stz_dtrace_probe,
        .import = stz_dtrace_import,
    },
    {
        .info = {"perf-script", "the text that `perf script` prints", EXTENSIONS(".perf"),
                 STZ_FORMAT_IMPORTS},
        .probe = stz_perf_script_probe,
        .import = stz_perf_script_import,
    },
    {
        .info = {"jfr", "a JDK Flight Recorder or async-profiler recording", EXTENSIONS(".jfr"),
                 STZ_FORMAT_IMPORTS | STZ_FORMAT_BINARY},
        .probe = stz_jfr_probe,
        .import = stz_jfr_import,
    },
    {
        .info = {"pprof", "a pprof profile",
                 EXTENSIONS(".pb.gz", ".pprof", ".prof", ".pb", ".pprof.gz", ".prof.gz"),
                 STZ_FORMAT_IMPORTS | STZ_FORMAT_EXPORTS | STZ_FORMAT_BINARY, STZ_EXPORT_PPROF},
        .probe = stz_pprof_probe,
        .import = stz_pprof_import,
        .defers_symbolization = true,
        .export = stz_pprof_export,
    },
    {
        .info = {"svg", "a flame graph", EXTENSIONS(".svg"),
                 STZ_FORMAT_EXPORTS | STZ_FORMAT_SINGLE_VALUE, STZ_EXPORT_SVG},
        .export = stz_svg_export,
    },
    {
        .info = {"otlp", "OpenTelemetry profiles (experimental)", EXTENSIONS(".otlp"),
                 STZ_FORMAT_IMPORTS | STZ_FORMAT_EXPORTS | STZ_FORMAT_BINARY, STZ_EXPORT_OTLP},
        .probe = stz_otlp_probe,
        .probe_json = stz_otlp_probe_json,
        .import = stz_otlp_import,
        .defers_symbolization = true,
        .export = stz_otlp_export,
    },
    {
        .info = {"samples", "JSON lines with every raw field of every sample",
                 EXTENSIONS(".jsonl", ".ndjson"), STZ_FORMAT_EXPORTS | STZ_FORMAT_RAW_SAMPLES,
                 STZ_EXPORT_SAMPLES},
        .export = stz_jsonl_export,
    },
};

const struct stz_format *stz_format_get_row(size_t index)
{
    return index < STZ_COUNT_OF(formats) ? &formats[index] : NULL;
}

const struct stz_format_info *stz_format_get_info(size_t index)
{
    return index < STZ_COUNT_OF(formats) ? &formats[index].info : NULL;
}

const struct stz_format *stz_format_find_by_name(const char *name)
{
    for (size_t i = 0; i < STZ_COUNT_OF(formats); i++)
        if (strcmp(formats[i].info.name, name) == 0)
            return &formats[i];
    return NULL;
}

const struct stz_format *stz_format_get_capture(void)
{
    return stz_format_find_by_name(CAPTURE_FORMAT_NAME);
}

const char *stz_format_join_names(struct stz_pool *pool, uint32_t flag)
{
    const char *names = "";
    for (size_t i = 0; i < STZ_COUNT_OF(formats) && names; i++)
        if (formats[i].info.flags & flag)
            names = stz_pool_format_string(pool, "%s%s%s", names, *names ? ", " : "",
                                           formats[i].info.name);
    return names;
}
