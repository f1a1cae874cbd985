/* The export callback of SVG flame graphs. convert/formats.h specifies it. */
#ifndef STZ_CONVERT_SVG_SVG_H
#define STZ_CONVERT_SVG_SVG_H

#include "convert/exporter.h"

/*
 * Draws `profile`, or its difference from `options->base`, to `sink`. Fails like
 * stz_flame_layout_init, or with the sink's error.
 */
STZ_MUST_USE struct stz_error *stz_svg_export(struct stz_profile *profile,
                                              const struct stz_export_options *options,
                                              struct stz_sink sink);

#endif
