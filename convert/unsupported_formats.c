/* The table of formats that are recognized but not imported. */
#include "convert/unsupported_formats.h"

#include "convert/text_span.h"

#define SEARCH_SIZE 1024 /* bytes in which the strings of a signature must occur */

/* A file has the signature if it starts with `magic` and contains each of `strings`. */
struct signature {
    const char *magic;
    const char *strings[3];
    bool is_binary; /* it must also contain a NUL, since `magic` could start folded stacks */
};

struct unsupported_format {
    const char *description;
    const char *advice;
    struct signature signatures[3]; /* alternatives; an unused one has no `magic` */
};

static const struct unsupported_format unsupported_formats[] = {
    {
        "a .NET nettrace file",
        "convert it with `dotnet-trace convert --format Speedscope FILE`",
        {{"Nettrace", .is_binary = true}},
    },
    {
        "a heaptrack file",
        "convert it with `heaptrack_print --file FILE --print-flamegraph OUT.folded`",
        {{"v ", {"\nX "}}, {"v ", {"\nx "}}},
    },
    {
        "simpleperf's report stream",
        "convert the perf.data from which it was made with simpleperf's `report_sample.py`",
        {{"SIMPLEPERF", .is_binary = true}},
    },
    {
        "a report of macOS `sample`",
        "convert it with `inferno-collapse-sample FILE`, which omits waiting threads",
        {{"", {"Analysis of sampling ", " (pid ", ") every "}}},
    },
    {
        "an export of macOS `xctrace`",
        "convert it with `inferno-collapse-xctrace FILE`",
        {{"<", {"<trace-query-result"}}},
    },
    {
        "a stackprof profile",
        "record it with `raw: true`, and convert it with `stackprof --stackcollapse FILE`",
        /* JSON, and Ruby's Marshal format */
        {{"{", {"\"mode\"", "\"interval\"", "\"missed_samples\""}},
         {"\x04\x08{", {"mode", "interval", "missed_samples"}}},
    },
    {
        "a callgrind or cachegrind profile",
        "it has no complete stacks, so there is no conversion; open it in KCachegrind",
        {{"# callgrind format"}, {"version: ", {"\nevents: "}}, {"desc: ", {"\nevents: "}}},
    },
    {
        "a Python pstats profile",
        "it has no complete stacks, so there is no conversion; record with `py-spy record --format "
        "speedscope`",
        /* In marshal's format, a dictionary whose first key has three items. Bit 7 is a flag. */
        {{"\xfb\xa9\x03"}, {"\xfb)\x03"}, {"{(\x03"}},
    },
};

static bool has_signature(struct stz_span text, const struct signature *signature)
{
    if (!signature->magic || !stz_span_has_prefix(text, signature->magic))
        return false;
    for (size_t i = 0; i < STZ_COUNT_OF(signature->strings) && signature->strings[i]; i++)
        if (!stz_span_find_string(text, signature->strings[i]))
            return false;
    return !signature->is_binary || stz_span_find_last(text, '\0');
}

struct stz_error *stz_prefix_reject_unsupported_format(struct stz_cursor prefix)
{
    struct stz_span text = stz_span_from_bytes(prefix.bytes, STZ_MIN(prefix.size, SEARCH_SIZE));
    while (!stz_span_is_empty(text) && *text.start && strchr(" \t\r\n", *text.start))
        text.start++;
    for (size_t i = 0; i < STZ_COUNT_OF(unsupported_formats); i++) {
        const struct unsupported_format *format = &unsupported_formats[i];
        for (size_t j = 0; j < STZ_COUNT_OF(format->signatures); j++)
            if (has_signature(text, &format->signatures[j]))
                return stz_error_create(STZ_ERROR_UNSUPPORTED,
                                        "at byte 0: %s, which is not supported: %s",
                                        format->description, format->advice);
    }
    return NULL;
}
