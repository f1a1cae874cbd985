// Changes the time window: the state keys `from` and `to`, and `span-from` and `span-to`, which are
// the range that the timeline displays. Times are in nanoseconds, and both ends are inclusive.

import { formatSeconds } from "page/format.js";
import { waitForPanels } from "page/panel.js";
import { getState, getStateSubset, updateState } from "page/state.js";

/** @import { Selection } from "page/api_types.js" */
/** @typedef {{from: number, to: number}} TimeRange */

/** Without a window, `moveTimeWindow` selects this fraction of the timeline. */
const DEFAULT_WINDOW_FRACTION = 0.1;
/** The maximum rounding error of that window, as a fraction of the timeline. */
const DEFAULT_WINDOW_RESOLUTION = 0.01;

/** The time of the capture's last sample. */
let endTime = 0;
/**
 * Only the server parses times. These are its results, by their text in the state.
 * @type {Map<string, number>}
 */
const timesByText = new Map();

/** @param {number} time of the capture's last sample */
export function setEndTime(time) {
    endTime = time;
}

/**
 * Stores the parsed values of the state keys `${prefix}from` and `${prefix}to`.
 * @param {Pick<Selection, "from" | "to">} response for the current state
 * @param {"" | "span-"} prefix
 */
export function registerParsedTimes(response, prefix) {
    for (const bound of /** @type {const} */ (["from", "to"])) {
        const text = getState().get(prefix + bound);
        if (text && response[bound]) timesByText.set(text, Number(response[bound]));
    }
}

/**
 * Returns the window or the span, limited to the capture. An unparsed time is NaN.
 * @param {"" | "span-"} prefix
 * @returns {TimeRange}
 */
export function getTimeRange(prefix) {
    /** @type {(bound: string, defaultTime: number) => number} */
    const getTime = (bound, defaultTime) => {
        const text = getState().get(prefix + bound);
        return text ? Math.min(timesByText.get(text) ?? NaN, endTime) : defaultTime;
    };
    return { from: getTime("from", 0), to: getTime("to", endTime) };
}

/**
 * Returns the state changes that set the window or the span to exactly `range`. A range that
 * reaches the last sample has no end, because frees can follow that sample.
 * @param {TimeRange} range
 * @param {"" | "span-"} prefix
 */
function formatTimeRange({ from, to }, prefix) {
    /** @param {number} time */
    const formatTime = (time) => {
        const text = formatSeconds(time, 1).replace(/\.?0*s$/, "s");
        timesByText.set(text, time);
        return text;
    };
    return { [`${prefix}from`]: formatTime(from), [`${prefix}to`]: to < endTime && formatTime(to) };
}

/**
 * Selects `range`, rounded outward to short decimals and limited to the span.
 * @param {TimeRange} range
 * @param {number} resolution the maximum rounding error
 */
export function selectTimeWindow({ from, to }, resolution) {
    const step = 10 ** Math.floor(Math.log10(Math.max(resolution, 1)));
    const span = getTimeRange("span-");
    const range = {
        from: Math.min(Math.max(Math.floor(from / step) * step, span.from), span.to),
        to: Math.min(Math.ceil(to / step) * step, span.to),
    };
    if (range.from <= range.to) updateState(formatTimeRange(range, ""));
}

/**
 * Moves the window by its own length, as far as the capture allows. The span follows it.
 * @param {1 | -1} direction
 */
export async function moveTimeWindow(direction) {
    const getRanges = () => [getTimeRange(""), getTimeRange("span-")];
    const hasUnparsedTime = () => getRanges().some(({ from, to }) => Number.isNaN(from + to));
    if (hasUnparsedTime()) await waitForPanels();
    if (hasUnparsedTime() || !endTime) return;
    const [timeWindow, span] = getRanges();
    const spanLength = span.to - span.from;
    if (!getStateSubset(["from", "to"]).size) {
        const to = span.from + spanLength * DEFAULT_WINDOW_FRACTION;
        return selectTimeWindow({ ...span, to }, spanLength * DEFAULT_WINDOW_RESOLUTION);
    }
    const length = timeWindow.to - timeWindow.from;
    const from = Math.max(Math.min(timeWindow.from + direction * length, endTime - length), 0);
    if (from === timeWindow.from) return;
    const spanFrom = Math.min(Math.max(span.from, from + length - spanLength), from);
    updateState({
        ...formatTimeRange({ from, to: from + length }, ""),
        ...(spanFrom !== span.from &&
            formatTimeRange({ from: spanFrom, to: spanFrom + spanLength }, "span-")),
    });
}
