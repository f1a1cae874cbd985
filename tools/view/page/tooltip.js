// The tooltip of a flame graph frame. It is a live region, so screen readers announce it during
// keyboard navigation.

import { describeInsignificance } from "page/comparison.js";
import { createElement, getElement } from "page/dom.js";
import {
    escapeControlCharacters,
    formatChange,
    formatCompactAndExact,
    formatPercent,
    formatSymbolName,
    getReferenceTotal,
} from "page/format.js";

/** @import { Amount, Selection } from "page/api_types.js" */
/** @import { Frame } from "page/layout.js" */

/** The distance from the anchor and from the edge of the viewport, in CSS pixels. */
const MARGIN = 14;
const tooltip = getElement("tooltip", HTMLElement);

/**
 * @param {Frame} frame
 * @param {Selection} selection
 * @param {boolean} isBottomUp
 */
function createMetricRows({ weight, self, absoluteWeight, change }, selection, isBottomUp) {
    /** @type {(name: string, amount: Amount, total?: Amount) => string[]} */
    const formatMetric = (name, amount, total = getReferenceTotal(selection)) => [
        name,
        formatPercent(amount, total),
        formatCompactAndExact(amount, selection),
    ];
    const metrics = [formatMetric(isBottomUp ? "Self, by this path" : "Total", weight)];
    if (self && !isBottomUp) metrics.push(formatMetric("Self", self));
    if (absoluteWeight) metrics.push(formatMetric("Absolute weights", absoluteWeight));
    if (change) {
        const baseTotal = selection.comparison?.baseReferenceTotal;
        metrics.push(formatMetric("In the base", change.baseWeight, baseTotal));
        const unit = selection.comparison?.kind === "shares" ? "points" : "";
        const notes = [unit, describeInsignificance(change)].filter(Boolean);
        metrics.push(["Change", formatChange(change, selection), notes.join(", ")]);
    }
    return metrics.map((cells) =>
        createElement("tr", {}, ...cells.map((cell) => createElement("td", {}, cell))),
    );
}

/**
 * @param {Frame} frame
 * @param {Selection} selection
 * @param {boolean} isBottomUp
 * @param {{x: number, y: number}} anchor in viewport coordinates
 */
export function showTooltip(frame, selection, isBottomUp, { x, y }) {
    const details = [
        frame.inlined ? "inlined" : "",
        escapeControlCharacters(frame.symbol.location),
    ];
    tooltip.replaceChildren(
        createElement("strong", {}, formatSymbolName(frame.symbol)),
        createElement("p", {}, details.filter(Boolean).join(" · ")),
        createElement("table", {}, ...createMetricRows(frame, selection, isBottomUp)),
    );
    tooltip.hidden = false;
    const { offsetWidth: width, offsetHeight: height } = tooltip;
    const left = Math.min(x + MARGIN, innerWidth - width - MARGIN);
    const top = y + MARGIN + height < innerHeight ? y + MARGIN : y - MARGIN - height;
    tooltip.style.translate = `${Math.max(left, 0)}px ${Math.max(top, 0)}px`;
}

export function hideTooltip() {
    tooltip.hidden = true;
}
