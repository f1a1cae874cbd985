// Renders the line that summarizes a comparison with a base capture.

import { createElement, getElement } from "page/dom.js";
import { formatChange, formatCompact, formatExact } from "page/format.js";

/** @import { Amount, Change, Comparison, Selection } from "page/api_types.js" */

/** @param {Change} change */
export function isIncrease({ percent, amount }) {
    return (percent || amount) > 0;
}

/**
 * Returns why `change` is not significant, or "" if it is.
 * @param {Change} change
 */
export function describeInsignificance({ significant, isUnmatched }) {
    if (significant) return "";
    return isUnmatched ? "not comparable without symbols" : "within noise";
}

/** @param {Comparison} comparison */
function describeNoise({ kind, noise, resolution }) {
    if (noise === "none") return "The data is exact.";
    if (noise === "unknown" || resolution === null) return "The noise is unknown.";
    const unit = kind === "shares" ? " percentage points" : "% of the base";
    return `The smallest detectable change is ${resolution.toFixed(1)}${unit}.`;
}

/**
 * Shows both totals, the kind of comparison and its resolution. Does nothing without a base.
 * @param {Selection} selection
 */
export function renderComparison(selection) {
    const { comparison, baseTotal, total, unit } = selection;
    if (!comparison || !baseTotal) return;
    /** @param {Amount} amount */
    const createTotal = (amount) =>
        createElement(
            "strong",
            { title: formatExact(amount, selection) },
            formatCompact(amount, unit),
        );
    const { totalChange } = comparison;
    const direction = isIncrease(totalChange) ? "increase" : "decrease";
    const className = totalChange.significant ? direction : "noise";
    const description =
        comparison.kind === "shares"
            ? [". Comparing shares of the total. "]
            : [
                  ": ",
                  createElement("span", { className }, formatChange(totalChange, selection)),
                  ". Comparing absolute amounts. ",
              ];
    getElement("comparison", HTMLElement).replaceChildren(
        "Base ",
        createTotal(baseTotal),
        ", new ",
        createTotal(total),
        ...description,
        describeNoise(comparison),
    );
}
