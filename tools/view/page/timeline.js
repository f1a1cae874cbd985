// Draws the weight over time, in total and for each thread. Dragging selects a time window.

import { isExported } from "page/api_client.js";
import {
    createElement,
    getElement,
    getThemeVariable,
    observeSizeAndTheme,
    resetCanvas,
} from "page/dom.js";
import { escapeControlCharacters, formatSeconds } from "page/format.js";
import { findItemFilters, getState, toggleItemFilter, updateState } from "page/state.js";
import { getTimeRange, registerParsedTimes, selectTimeWindow } from "page/time_window.js";

/** @import { Lane, Timeline } from "page/api_types.js" */

// In CSS pixels.
const AXIS_HEIGHT = 18;
const MIN_TICK_SPACING = 90;
/** A shorter drag is a click, which clears the window. */
const MIN_DRAG_DISTANCE = 3;

const track = getElement("track", HTMLElement);
const canvas = getElement("track-canvas", HTMLCanvasElement);
/** Separate from `canvas`, so that it stays in view when the lanes scroll. */
const axisCanvas = getElement("axis-canvas", HTMLCanvasElement);
const laneLabels = getElement("lane-names", HTMLElement);
const windowOverlay = getElement("window", HTMLElement);

/** @type {Lane[]} */
let lanes = [];
/** The time range that the track displays, in nanoseconds. */
let visibleRange = { start: 0, length: 1 };
/** @type {number | undefined} the x coordinate at which the current drag started */
let dragStartX;

/** @param {Timeline} timeline */
export function renderTimeline(timeline) {
    // With a single thread, its lane would duplicate the total.
    lanes = timeline.lanes.length > 2 ? timeline.lanes : timeline.lanes.slice(0, 1);
    visibleRange = {
        start: Number(timeline.start),
        length: Number(timeline.bucketWidth) * lanes[0].buckets.length,
    };
    registerParsedTimes(timeline, "span-");
    laneLabels.replaceChildren(...lanes.map(createLaneButton));
    paintTimeline();
}

/** @param {Lane} lane */
function createLaneButton(lane) {
    const text = escapeControlCharacters(lane.name);
    const onclick = () =>
        lane.filterValue ? toggleItemFilter("thread", lane) : updateState({ thread: "" });
    return createElement("button", { title: text, disabled: isExported, onclick }, text);
}

/** @param {number} time */
function convertTimeToX(time) {
    return (
        Math.min(Math.max((time - visibleRange.start) / visibleRange.length, 0), 1) *
        track.clientWidth
    );
}

/** @param {number} x */
function convertXToTime(x) {
    return (
        visibleRange.start + Math.min(Math.max(x / track.clientWidth, 0), 1) * visibleRange.length
    );
}

/** @param {CanvasRenderingContext2D} context of the lanes, which get the grid lines */
function paintAxis(context) {
    const minStep = Math.max((visibleRange.length * MIN_TICK_SPACING) / track.clientWidth, 1);
    // The step is the smallest 1, 2 or 5 times a power of 10 that leaves enough space.
    const power = 10 ** Math.floor(Math.log10(minStep));
    const step = power * ([1, 2, 5].find((factor) => power * factor >= minStep) ?? 10);
    const firstTime = Math.ceil(visibleRange.start / step) * step;
    const [lineColor, labelColor] = [getThemeVariable("line"), getThemeVariable("muted")];
    const axisContext = resetCanvas(axisCanvas, track.clientWidth, AXIS_HEIGHT);
    axisContext.font = `10.5px ${getThemeVariable("sans")}`;
    for (let tick = 0; tick * step < visibleRange.length; tick++) {
        const time = firstTime + tick * step;
        const x = Math.round(convertTimeToX(time));
        context.fillStyle = axisContext.fillStyle = lineColor;
        context.fillRect(x, 0, 1, track.clientHeight);
        axisContext.fillRect(x, 0, 1, AXIS_HEIGHT);
        axisContext.fillStyle = labelColor;
        axisContext.fillText(formatSeconds(time, step), x + 4, AXIS_HEIGHT / 2);
    }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {number[]} buckets
 * @param {number} maxWeight the weight that fills the height of the lane
 * @param {HTMLElement} laneButton the lane's label, which determines its vertical position
 */
function paintLane(context, buckets, maxWeight, laneButton) {
    const hasNegativeWeight = lanes.some((lane) => lane.buckets.some((weight) => weight < 0));
    // Negative weights extend down from a baseline in the middle of the lane.
    const maxHeight = (laneButton.offsetHeight - 3) / (hasNegativeWeight ? 2 : 1);
    const baseline = laneButton.offsetTop + 2 + maxHeight;
    const width = track.clientWidth / buckets.length;
    context.beginPath();
    buckets.forEach((weight, index) => {
        const height = Math.max((Math.abs(weight) / maxWeight) * maxHeight, 1);
        if (weight)
            context.rect(index * width, baseline - (weight > 0 ? height : 0), width, height);
    });
    context.fill();
}

/** Paints the lanes, and marks the time window and the threads that the state selects. */
export function paintTimeline() {
    if (!lanes.length || !track.clientWidth) return;
    const context = resetCanvas(canvas, track.clientWidth, laneLabels.offsetHeight);
    paintAxis(context);
    const maxWeights = lanes.map(({ buckets }) => Math.max(...buckets.map(Math.abs)));
    const maxThreadWeight = Math.max(...maxWeights.slice(1));
    const hasThreadFilter = getState().has("thread") && lanes.length > 1;
    lanes.forEach((lane, index) => {
        const { buckets, filterValue } = lane;
        const button = /** @type {HTMLElement} */ (laneLabels.children[index]);
        const isSelected = filterValue
            ? findItemFilters("thread", lane).length > 0
            : !hasThreadFilter;
        button.ariaPressed = String(isSelected);
        context.fillStyle = getThemeVariable(filterValue ? "lane" : "accent");
        context.globalAlpha = isSelected || !hasThreadFilter ? 1 : 0.3;
        paintLane(context, buckets, filterValue ? maxThreadWeight : maxWeights[0], button);
    });
    const { from, to } = getTimeRange("");
    if (dragStartX !== undefined || Number.isNaN(from + to)) return;
    const right = to < getTimeRange("span-").to ? convertTimeToX(to) : track.clientWidth;
    positionWindowOverlay(convertTimeToX(from), right);
}

/**
 * Shows the window between two x coordinates, which may be in either order.
 * @param {number} x1
 * @param {number} x2
 */
function positionWindowOverlay(x1, x2) {
    windowOverlay.hidden = Math.abs(x2 - x1) >= track.clientWidth;
    windowOverlay.style.left = `${Math.min(x1, x2)}px`;
    windowOverlay.style.width = `${Math.abs(x2 - x1)}px`;
}

/** @param {PointerEvent} event */
function getPointerX({ clientX }) {
    return clientX - track.getBoundingClientRect().x;
}

/** @param {PointerEvent} event */
function finishDrag(event) {
    if (dragStartX === undefined) return;
    const [left, right] = [dragStartX, getPointerX(event)].sort((a, b) => a - b);
    dragStartX = undefined;
    if (right - left >= MIN_DRAG_DISTANCE) {
        const range = { from: convertXToTime(left), to: convertXToTime(right + 1) };
        return selectTimeWindow(range, visibleRange.length / track.clientWidth);
    }
    windowOverlay.hidden = true;
    updateState({ from: "", to: "" });
}

if (isExported) track.style.cursor = "default";
observeSizeAndTheme(track, paintTimeline);
track.addEventListener("pointerdown", (event) => {
    if (isExported || event.button !== 0 || !lanes.length) return;
    dragStartX = getPointerX(event);
    track.setPointerCapture(event.pointerId);
});
track.addEventListener("pointermove", (event) => {
    if (dragStartX !== undefined)
        positionWindowOverlay(dragStartX, convertTimeToX(convertXToTime(getPointerX(event))));
});
track.addEventListener("pointerup", finishDrag);
track.addEventListener("pointercancel", () => {
    dragStartX = undefined;
    paintTimeline();
});
