/*
 * The policy of `diff --fail-above`. A regression is a significant growth by more than a threshold.
 *
 * An absolute comparison checks the overall total, and the total of each row that both sides have,
 * so renaming, inlining or removing a function is no regression. A comparison of shares checks
 * those rows' totals, and the self weight of every row.
 */
#ifndef STZ_TOOLS_REPORT_REGRESSIONS_H
#define STZ_TOOLS_REPORT_REGRESSIONS_H

#include "util/text/json_writer.h"

#include <sampletrie/diff.h>

enum stz_gate_status {
    STZ_GATE_PASSED,
    STZ_GATE_UNDECIDED, /* a growth exceeds the threshold, but is within noise */
    STZ_GATE_FAILED,
};

/* The result for one weight, or the most severe of several. */
struct stz_regression {
    enum stz_gate_status status;
    /* Unless the gate status is STZ_GATE_PASSED: */
    const struct stz_symbol *symbol; /* NULL for the overall total */
    const struct stz_shift *shift;   /* the diff owns it */
    double percent;                  /* the growth, as in stz_delta.percent */
};

/*
 * Checks `diff` against `threshold_percent`. Among the rows with the most severe status, returns
 * the one that is furthest over the threshold. The overall total, and callers such as main that
 * only repeat it, are returned if no other row has that status.
 */
struct stz_regression stz_diff_find_regression(const struct stz_diff *diff,
                                               double threshold_percent);

/*
 * Returns the number of samples, or of runs with STZ_NOISE_RUNS, that each side of `diff` needs to
 * decide `regression`, which is undecided. Returns 0 if that is unknown.
 */
uint64_t stz_regression_count_required_data(struct stz_regression regression,
                                            const struct stz_diff *diff);

/*
 * Writes the result of checking `diff` against `threshold_percent` to `json`: "gate_status", the
 * arrays of names "over_limit" and "undecided", and "samples_needed" or "runs_needed" if that
 * applies.
 */
void stz_json_write_regressions(struct stz_json *json, const struct stz_diff *diff,
                                double threshold_percent);

#endif
