/*
 * Writes the reports as JSON. Unless its comment says otherwise, each function writes members into
 * the current object of `json`; the caller begins and ends that object, and may add members to it.
 * docs/command.md lists the keys. Entries are left out only if an option requests it, and the
 * member "omitted" then counts them. Write errors are reported by stz_output_flush.
 */
#ifndef STZ_TOOLS_REPORT_JSON_REPORTS_H
#define STZ_TOOLS_REPORT_JSON_REPORTS_H

#include "tools/report/callers_callees.h"
#include "tools/report/pruned_tree.h"
#include "tools/report/selection.h"
#include "tools/report/sorted_table.h"
#include "util/text/json_writer.h"

/* Writes `weight` as the member `key`: an exact decimal in the value type of `profile`. */
void stz_json_write_weight(struct stz_json *json, const char *key,
                           const struct stz_profile *profile, int64_t weight);

/* Writes "value" and "unit": the name and unit of the value type of `profile`. */
void stz_json_write_value_type(struct stz_json *json, const struct stz_profile *profile);

/*
 * Writes the value type and "excluded" of `profile`; "records", the sample count of `totals`; and
 * "reference_total", the weight that is 100%, if it is not that of `totals`.
 */
void stz_json_write_selection_header(struct stz_json *json, const struct stz_profile *profile,
                                     const struct stz_totals *totals);

/*
 * Writes "name" and "kind" of `symbol`, and those of "file", "line", "inlined", "guessed" it has.
 */
void stz_json_write_symbol(struct stz_json *json, const struct stz_symbol *symbol, bool inlined);

/* Writes the symbol of `row`, and its "self" and "total" in the value type of `profile`. */
void stz_json_write_row(struct stz_json *json, const struct stz_profile *profile,
                        const struct stz_row *row);

/* Writes "raw_name" and "module", which identify `symbol` of `profile` to other tools. */
void stz_json_write_linkage(struct stz_json *json, const struct stz_profile *profile,
                            const struct stz_symbol *symbol);

/* Writes "omitted": {`key`: `count`}. */
void stz_json_write_omitted_count(struct stz_json *json, const char *key, size_t count);

/*
 * Writes the table of `profile` that `values` specifies: the selection header, "total", "rows":
 * [{symbol, "self", "total"}] and "omitted": {"rows", "self"}. Fails if creating the table does.
 */
STZ_MUST_USE struct stz_error *stz_json_write_top_report(struct stz_json *json,
                                                         struct stz_profile *profile,
                                                         const struct stz_option_values *values);

/*
 * Writes the tree of `profile` that `values` specifies: the selection header, and the root's
 * symbol, "self", "total" and nested "children". A node with pruned children has "omitted":
 * {"children", "weight"}. Fails if creating the trie does.
 */
STZ_MUST_USE struct stz_error *stz_json_write_tree_report(struct stz_json *json,
                                                          struct stz_profile *profile,
                                                          const struct stz_option_values *values);

/*
 * Writes the first `limit` functions (all if 0) of `report`, which was computed from `profile`: the
 * selection header, "total", "omitted": {"functions"} and "functions": [{symbol, "self", "total",
 * "callers", "callees"}]. The last two are arrays of {symbol, "weight"}.
 */
void stz_json_write_callers_report(struct stz_json *json, const struct stz_profile *profile,
                                   const struct stz_callers_callees *report, size_t limit);

/*
 * Writes the summary of `selection`: "samples", "duration_ns", "default_value", "values": [{"name",
 * "unit", "total"}]; for each context field ("threads", "classes"...) an array of {"name", "id",
 * "total"}, limited by --limit in `values`; "unnamed", "guessed", "lost_samples", "modules" and
 * "notes". Fails if computing the summary does.
 */
STZ_MUST_USE struct stz_error *stz_json_write_info_report(struct stz_json *json,
                                                          const struct stz_selection *selection,
                                                          const struct stz_option_values *values);

/*
 * Writes the member "losses", with {"lost_samples", "lost_frees", "throttled", "damaged"} for each
 * of the `count` `readers`. Writes nothing if none of them has a loss.
 */
void stz_json_write_losses(struct stz_json *json, struct stz_reader *const *readers, size_t count);

/*
 * Writes {"input", "offset", "what", "lost_samples"} into the current array for each damage entry
 * of `reader`. Call it after the report, because reading finds more damage.
 */
void stz_json_write_damage_items(struct stz_json *json, const struct stz_reader *reader);

/*
 * Writes the first `limit` rows (all if 0) of `diff`, which compares `old_profile` to
 * `new_profile`, the first runs of its sides. docs/diff.md lists the keys.
 */
void stz_json_write_diff_report(struct stz_json *json, const struct stz_profile *old_profile,
                                const struct stz_profile *new_profile, const struct stz_diff *diff,
                                size_t limit);

/* Returns the static name of the kind of `symbol`, such as "native". */
const char *stz_symbol_get_kind_name(const struct stz_symbol *symbol);

#endif
