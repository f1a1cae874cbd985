/*
 * Draws a flame graph with only shapes, text and tooltips, because hosts remove scripts and style
 * sheets. The font is monospaced, so that labels can be fitted without measuring them.
 */
#include "convert/svg/svg.h"

#include "convert/svg/layout.h"
#include "util/text/number_format.h"
#include "util/text/unicode.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

/* In pixels. */
enum {
    IMAGE_WIDTH = 1200,
    MARGIN = 10,
    GRAPH_WIDTH = IMAGE_WIDTH - 2 * MARGIN,
    TITLE_BASELINE = 24,
    LEGEND_BASELINE = 42,
    GRAPH_TOP = 52,
    ROW_HEIGHT = 17,
    LABEL_BASELINE = 12, /* from the top of a box */
    LABEL_PADDING = 3,
};

#define MIN_BOX_WIDTH 0.2 /* in pixels */
#define GAP_WIDTH 0.7     /* between boxes that are wide enough for it */
#define COLUMN_WIDTH 6.7  /* of a character of the 11-pixel font */
#define MIN_LABEL_COLUMNS 4
#define MAX_NOISE_INTENSITY 0.15 /* of the color of a change that is not significant */
#define MIN_SIGNIFICANT_INTENSITY 0.3

struct color {
    uint8_t red, green, blue;
};

/* The two ends of a range of colors. Black text is legible on all of them. */
struct gradient {
    struct color start, end;
};

static const struct gradient native_gradient = {{250, 220, 130}, {245, 150, 95}};
static const struct gradient managed_gradient = {{205, 232, 150}, {125, 200, 150}};
static const struct gradient other_gradient = {{225, 225, 230}, {195, 198, 208}};
static const struct gradient positive_gradient = {{232, 232, 232}, {255, 105, 95}};
static const struct gradient negative_gradient = {{232, 232, 232}, {95, 155, 255}};

struct exporter {
    struct stz_flame_layout layout;
    struct stz_output *output;
    bool is_bottom_up;
    bool is_signed; /* colors show the sign of a weight or of a change */
};

static void exporter_deinit(struct exporter *exporter)
{
    stz_flame_layout_deinit(&exporter->layout);
}

/* Writes the first `size` bytes of `text`, which is escaped for a terminal, as XML content. */
static void write_xml_content(struct stz_output *output, const char *text, size_t size)
{
    for (const char *end = text + size; text < end; text++) {
        if (*text == '<') {
            stz_output_write_string(output, "&lt;");
        } else if (*text == '>') {
            stz_output_write_string(output, "&gt;");
        } else if (*text == '&') {
            stz_output_write_string(output, "&amp;");
        } else if (text[0] == '\xef' && text[1] == '\xbf' && (uint8_t)text[2] >= 0xbe) {
            /* XML forbids these two code points, even as references. */
            stz_output_write_string(output, text[2] == '\xbe' ? "\\ufffe" : "\\uffff");
            text += 2;
        } else {
            stz_output_write_char(output, *text);
        }
    }
}

/* Writes any `text`. If it is wider than `max_columns`, an ellipsis replaces its end. */
static struct stz_error *write_text(struct stz_output *output, const char *text, size_t max_columns)
{
    STZ_SCOPED(stz_pool) scratch = {0};
    const char *escaped = stz_terminal_escape_string(&scratch, text);
    STZ_TRY(stz_check_allocation(escaped));
    size_t size = strlen(escaped);
    bool is_elided = size > max_columns && stz_terminal_fit_prefix(escaped, max_columns) < size;
    write_xml_content(output, escaped,
                      is_elided ? stz_terminal_fit_prefix(escaped, max_columns - 1) : size);
    if (is_elided)
        stz_output_write_string(output, "…");
    return NULL;
}

/*
 * Returns the suffix of `name` that remains after removing its qualifiers (packages, namespaces and
 * classes), outermost first, until it fits in `max_columns`.
 */
static const char *remove_qualifiers(const char *name, size_t max_columns)
{
    if (strstr(name, "+0x")) /* a module and an offset */
        return name;
    const char *end = name + strlen(name);
    int depth = 0; /* of brackets */
    for (const char *next = name; (size_t)(end - name) > max_columns && *next; next++) {
        if (*next == ' ' && !depth)
            break;
        depth += (strchr("(<[", *next) != NULL) - (strchr(")>]", *next) != NULL);
        bool is_separator = *next == '/' || *next == '.' || (*next == ':' && next[1] != ':');
        if (is_separator && !depth &&
            (isalpha((unsigned char)next[1]) || next[1] == '_' || next[1] == '('))
            name = next + 1;
    }
    return name;
}

/* Writes ` name="pixels"`, with a decimal point in any locale. */
static void write_length(struct stz_output *output, const char *name, double pixels)
{
    stz_output_write_char(output, ' ');
    stz_output_write_string(output, name);
    stz_output_write_string(output, "=\"");
    stz_output_write_amount(output, llround(pixels * 100), 2);
    stz_output_write_char(output, '"');
}

static void write_fill(struct stz_output *output, const struct gradient *gradient, double position)
{
    struct color a = gradient->start, b = gradient->end;
    stz_output_write_format(output, " fill=\"#%02lx%02lx%02lx\"",
                            lround(a.red + (b.red - a.red) * position),
                            lround(a.green + (b.green - a.green) * position),
                            lround(a.blue + (b.blue - a.blue) * position));
}

/* Returns a number from 0 to 1 that depends only on `name`. */
static double hash_name(const char *name)
{
    uint32_t hash = 0;
    for (; *name; name++)
        hash = (hash + (uint8_t)*name) * UINT32_C(0x9e3779b1);
    return hash / (double)UINT32_MAX;
}

/* Returns whether the change of `node` was tested, and cannot be distinguished from noise. */
static bool is_within_noise(const struct stz_diff *diff, const struct stz_diff_node *node)
{
    return diff->noise_model != STZ_NOISE_UNKNOWN && !node->weight.significant;
}

static void write_box_fill(const struct exporter *exporter, const struct stz_flame_box *box)
{
    uint32_t kind = box->symbol->kind;
    if (!exporter->is_signed) {
        const struct gradient *gradient = kind == STZ_SYMBOL_NATIVE    ? &native_gradient
                                          : kind == STZ_SYMBOL_MANAGED ? &managed_gradient
                                                                       : &other_gradient;
        write_fill(exporter->output, gradient, hash_name(box->symbol->plain_name));
        return;
    }
    double fraction = stz_flame_layout_compute_signed_fraction(&exporter->layout, box);
    double intensity = sqrt(fabs(fraction));
    if (box->diff_node && !box->diff_node->comparable)
        intensity = 0;
    else if (box->diff_node && is_within_noise(exporter->layout.diff, box->diff_node))
        intensity *= MAX_NOISE_INTENSITY;
    else if (box->diff_node && box->diff_node->weight.significant)
        intensity = fmax(intensity, MIN_SIGNIFICANT_INTENSITY);
    write_fill(exporter->output, fraction > 0 ? &positive_gradient : &negative_gradient, intensity);
}

/* Writes `label`, then `weight` of `profile` and its percentage. */
static void write_weight(struct stz_output *output, const char *label,
                         const struct stz_profile *profile, int64_t weight)
{
    struct stz_formatted_number percent =
        stz_number_format_percent(weight, stz_profile_get_reference_weight(profile));
    stz_output_write_string(output, label);
    stz_output_write_string(output,
                            stz_number_format_amount(weight, stz_profile_value(profile)).text);
    stz_output_write_string(output, " (");
    write_xml_content(output, percent.text, strlen(percent.text));
    stz_output_write_char(output, ')');
}

static void write_box_weights(const struct exporter *exporter, const struct stz_flame_box *box)
{
    const struct stz_flame_layout *layout = &exporter->layout;
    const struct stz_diff_node *node = box->diff_node;
    if (!node) {
        write_weight(exporter->output, "\n", layout->profile, box->node->weight);
        if (!exporter->is_bottom_up && box->node->self)
            write_weight(exporter->output, ", self ", layout->profile, box->node->self);
        return;
    }
    write_weight(exporter->output, "\nold ", layout->base, node->before ? node->before->weight : 0);
    write_weight(exporter->output, ", new ", layout->profile,
                 node->after ? node->after->weight : 0);
    if (!node->comparable)
        stz_output_write_string(exporter->output, ", not comparable");
    else if (node->weight.significant)
        stz_output_write_string(exporter->output, ", significant");
}

static struct stz_error *write_box(const struct exporter *exporter, const struct stz_flame_box *box)
{
    struct stz_output *output = exporter->output;
    STZ_SCOPED(stz_pool) scratch = {0};
    const char *name = stz_symbol_get_exported_name(&scratch, box->symbol);
    STZ_TRY(stz_check_allocation(name));
    stz_output_write_string(output, "<g><title>");
    STZ_TRY(write_text(output, name, SIZE_MAX));
    write_box_weights(exporter, box);

    double x = MARGIN + box->x * GRAPH_WIDTH, width = box->width * GRAPH_WIDTH;
    double y = GRAPH_TOP + (double)box->depth * ROW_HEIGHT;
    stz_output_write_string(output, "</title><rect");
    write_length(output, "x", x);
    write_length(output, "y", y);
    write_length(output, "width", width > 4 * GAP_WIDTH ? width - GAP_WIDTH : width);
    write_length(output, "height", ROW_HEIGHT - 1);
    write_box_fill(exporter, box);
    stz_output_write_string(output, "/>");

    double column_count = (width - 2 * LABEL_PADDING) / COLUMN_WIDTH;
    if (column_count >= MIN_LABEL_COLUMNS) {
        stz_output_write_string(output, "<text");
        write_length(output, "x", x + LABEL_PADDING);
        write_length(output, "y", y + LABEL_BASELINE);
        stz_output_write_char(output, '>');
        STZ_TRY(write_text(output, remove_qualifiers(name, (size_t)column_count),
                           (size_t)column_count));
        stz_output_write_string(output, "</text>");
    }
    stz_output_write_string(output, "</g>\n");
    return NULL;
}

static const char *describe_colors(const struct exporter *exporter)
{
    const struct stz_diff *diff = exporter->layout.diff;
    if (!diff)
        return exporter->is_signed ? "Width is absolute weight; red is positive, blue negative."
                                   : "";
    return diff->comparison == STZ_COMPARISON_SHARES
               ? "Width is the mean share of the total; red grew, blue shrank."
               : "Width is the mean weight; red grew, blue shrank.";
}

static struct stz_error *write_heading(const struct exporter *exporter)
{
    const struct stz_flame_layout *layout = &exporter->layout;
    const struct stz_value_type *type = stz_profile_value(layout->profile);
    struct stz_output *output = exporter->output;
    stz_output_write_format(output,
                            "<text x=\"%d\" y=\"%d\" font-size=\"14\" font-weight=\"bold\">",
                            MARGIN, TITLE_BASELINE);
    STZ_TRY(write_text(output, type->name, SIZE_MAX));
    stz_output_write_string(output, ": ");
    if (layout->diff)
        stz_output_write_format(
            output, "%s → ",
            stz_number_format_amount(layout->boxes.items->diff_node->before->weight,
                                     stz_profile_value(layout->base))
                .text);
    const struct stz_node *root =
        layout->diff ? layout->boxes.items->diff_node->after : layout->boxes.items->node;
    stz_output_write_string(output, stz_number_format_amount(root->weight, type).text);

    const char *noise = "";
    if (layout->diff && layout->diff->noise_model == STZ_NOISE_UNKNOWN)
        noise = " Significance is unknown.";
    else if (layout->diff && layout->diff->noise_model != STZ_NOISE_NONE)
        noise = " Pale changes are within noise.";
    stz_output_write_format(output,
                            "</text>\n<text x=\"%d\" y=\"%d\" fill=\"#555\">%s %s%s</text>\n",
                            MARGIN, LEGEND_BASELINE,
                            exporter->is_bottom_up ? "Bottom-up: callers are below their callees."
                                                   : "Callees are below their callers.",
                            describe_colors(exporter), noise);
    return NULL;
}

struct stz_error *stz_svg_export(struct stz_profile *profile,
                                 const struct stz_export_options *options, struct stz_sink sink)
{
    STZ_SCOPED(stz_output) output = {.sink = sink};
    STZ_SCOPED(exporter) exporter = {.output = &output};
    struct stz_flame_layout *layout = &exporter.layout;
    STZ_TRY(stz_flame_layout_init(layout, profile, options, MIN_BOX_WIDTH / GRAPH_WIDTH));
    exporter.is_bottom_up = options->trie_options && options->trie_options->bottom_up;
    exporter.is_signed = layout->diff || stz_profile_get_absolute_weight(profile) !=
                                             stz_trie_totals(layout->trie)->weight;
    uint64_t height =
        GRAPH_TOP + (STZ_LAST(&layout->boxes).depth + UINT64_C(1)) * ROW_HEIGHT + MARGIN;
    stz_output_write_format(&output,
                            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" "
                            "height=\"%" PRIu64 "\" viewBox=\"0 0 %d %" PRIu64 "\" "
                            "font-family=\"DejaVu Sans Mono, Menlo, Consolas, monospace\" "
                            "font-size=\"11\">\n"
                            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
                            IMAGE_WIDTH, height, IMAGE_WIDTH, height);
    STZ_TRY(write_heading(&exporter));
    STZ_EACH (box, &layout->boxes)
        STZ_TRY(write_box(&exporter, box));
    stz_output_write_string(&output, "</svg>\n");
    return stz_output_flush(&output);
}
