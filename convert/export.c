/* stz_export: dispatches to the exporter in the format table. */
#include "convert/formats.h"

struct stz_error *stz_export(struct stz_profile *profile, const struct stz_export_options *options,
                             struct stz_sink sink)
{
    struct stz_export_options full_options;
    STZ_TRY(stz_options_copy_sized(options, &full_options, sizeof full_options));
    if (full_options.base && full_options.format != STZ_EXPORT_PPROF &&
        full_options.format != STZ_EXPORT_SVG)
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "stz_export_options.base is set for format %" PRIu32
                                ", expected STZ_EXPORT_PPROF or STZ_EXPORT_SVG",
                                full_options.format);
    const struct stz_format *format;
    for (size_t i = 0; (format = stz_format_get_row(i)); i++)
        if (format->export && format->info.export_format == full_options.format)
            return format->export(profile, &full_options, sink);
    return stz_error_create(STZ_ERROR_ARGUMENT,
                            "invalid stz_export_options.format %" PRIu32
                            ": expected an stz_export_format value",
                            full_options.format);
}
