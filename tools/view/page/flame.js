// Draws the flame graph, with the root at the top, and handles its mouse and keyboard input. The
// canvas is only as tall as its scroll container, and only the visible rows are painted, so the
// cost of painting does not depend on the depth of the stacks.

import { getElement, getThemeVariable, observeSizeAndTheme, resetCanvas } from "page/dom.js";
import { computeLayout, findFrameByPath, getZoomPath } from "page/layout.js";
import { shortenName } from "page/name_elision.js";
import { Palette } from "page/palette.js";
import { waitForPanels } from "page/panel.js";
import { TREE_OPTIONS, getState, getStateSubset, updateState } from "page/state.js";
import { hideTooltip, showTooltip } from "page/tooltip.js";

/** @import { FlameGraph } from "page/api_types.js" */
/** @import { Frame, Layout } from "page/layout.js" */

// In CSS pixels.
const ROW_HEIGHT = 19;
const LABEL_PADDING = 4;
const FONT_SIZE = 11.5;
/** A frame that fits fewer characters has no label. */
const MIN_LABEL_LENGTH = 3;
/** The number of ancestors that remain visible above a frame that is scrolled to. */
const VISIBLE_ANCESTOR_COUNT = 3;
/** In CSS pixels. A narrower highlighted frame is widened to this. */
const MIN_HIGHLIGHT_WIDTH = 3;

const container = getElement("flame", HTMLElement);
const canvas = getElement("flame-canvas", HTMLCanvasElement);
/** Has the height of the entire graph, which determines the scroll range. */
const scrollExtent = getElement("flame-extent", HTMLElement);

/** @type {Layout & {flameGraph: FlameGraph, isBottomUp: boolean, treeOptions: string} | undefined} */
let graph;
/** @type {Frame | undefined} the outlined frame: under the pointer, or reached with the keyboard */
let activeFrame;
/** @type {Frame | undefined} the frame that the arrow keys and `moveToAdjacentMatch` move from */
let cursorFrame;
/** @type {MouseEvent | undefined} the last pointer event, unless the keyboard was used since */
let pointerEvent;
/** The search pattern and the selected row when `graph` was received. */
let lastHighlightQuery = "";
/** @type {string | null} the key of the row that is selected in the table */
let selectedRowKey = null;

/**
 * Replaces the graph, and scrolls if the trie, the zoom or the highlighted frames have changed.
 * @param {FlameGraph} flameGraph
 */
export function renderFlameGraph(flameGraph) {
    const state = getState();
    const previousGraph = graph;
    const layout = computeLayout(flameGraph, state.get("zoom") ?? "");
    const treeOptions = String(getStateSubset(TREE_OPTIONS));
    graph = { ...layout, flameGraph, isBottomUp: state.has("bottom-up"), treeOptions };
    activeFrame = undefined;
    hideTooltip();
    scrollExtent.style.height = `${graph.rows.length * ROW_HEIGHT}px`;
    const hasSameRoot =
        previousGraph?.treeOptions === treeOptions &&
        getZoomPath(previousGraph.zoomedFrame) === getZoomPath(graph.zoomedFrame);
    cursorFrame =
        hasSameRoot && cursorFrame
            ? findFrameByPath(graph.rows[0][0], getZoomPath(cursorFrame))
            : undefined;
    if (cursorFrame && !graph.rows[cursorFrame.depth]?.includes(cursorFrame))
        cursorFrame = undefined;
    if (!hasSameRoot) scrollToFrame(graph.zoomedFrame);
    const hasSamples = Number(flameGraph.total) !== 0 || graph.rows.length > 1;
    getElement("flame-empty", HTMLElement).hidden = hasSamples;
    const isSigned = flameGraph.absoluteWeights.length > 0;
    getElement("signed-legend", HTMLElement).hidden = !isSigned;
    getElement("symbol-legend", HTMLElement).hidden = isSigned || Boolean(flameGraph.baseTotal);
    renderMatchPosition();
    const highlightQuery = JSON.stringify([state.get("search"), state.get("function")]);
    if (lastHighlightQuery !== highlightQuery && (hasSameRoot || !previousGraph))
        moveToWidestHighlight();
    lastHighlightQuery = highlightQuery;
    updateTooltipAndPaint();
}

/** Highlights the frames of the row in the state key `function`, if that has changed. */
export function highlightSelectedFrames() {
    if (selectedRowKey === getState().get("function")) return;
    selectedRowKey = getState().get("function");
    for (const symbol of graph?.flameGraph.symbols ?? []) symbol.selected = false;
    moveToWidestHighlight();
    paintGraph();
}

/** @param {Frame} frame */
function isSelected({ symbol }) {
    return symbol.selected || symbol.key === selectedRowKey;
}

/** @param {Frame} frame */
function isHighlighted(frame) {
    return frame.symbol.matched || isSelected(frame);
}

/** @param {Frame} frame */
function scrollToFrame({ depth }) {
    container.scrollTop = (depth - VISIBLE_ANCESTOR_COUNT) * ROW_HEIGHT;
}

/**
 * Returns the zoomed frame and its descendants that satisfy `predicate`, widest first.
 * @param {(frame: Frame) => boolean | undefined} predicate
 */
function findFrames(predicate) {
    const frames = graph?.rows.slice(graph.zoomedFrame.depth).flat().filter(predicate) ?? [];
    return frames.sort((a, b) => b.width - a.width);
}

function findMatches() {
    return findFrames(({ symbol }) => symbol.matched);
}

/**
 * Moves the cursor to `frame`, and scrolls to it unless it is already visible.
 * @param {Frame} frame
 */
function revealFrame(frame) {
    cursorFrame = frame;
    const { top, bottom } = getFrameBounds(frame);
    if (top < 0 || bottom > container.clientHeight) scrollToFrame(frame);
    renderMatchPosition();
}

function moveToWidestHighlight() {
    const frame = findFrames(isSelected)[0] ?? findMatches()[0];
    if (frame) revealFrame(frame);
}

/** Shows the number of matching frames, and which of them has the cursor. */
function renderMatchPosition() {
    const output = getElement("match-position", HTMLElement);
    output.hidden = !getState().has("search");
    if (output.hidden) return;
    const matches = findMatches();
    const position = matches.findIndex((frame) => frame === cursorFrame) + 1;
    output.textContent = matches.length ? `${position || "–"}/${matches.length}` : "no frame drawn";
}

/**
 * Moves the cursor to the next narrower or wider matching frame, wrapping around at the ends.
 * @param {number} direction 1 or -1
 */
export async function moveToAdjacentMatch(direction) {
    await waitForPanels();
    const matches = findMatches();
    const index = matches.findIndex((frame) => frame === cursorFrame);
    const frame = matches.at(
        (index < 0 ? Math.min(direction, 0) : index + direction) % matches.length,
    );
    if (!frame) return;
    revealFrame(frame);
    activateCursorFrame(frame);
}

/**
 * Returns the rectangle of a frame in canvas coordinates.
 * @param {Frame} frame
 */
function getFrameBounds(frame) {
    const { left, width, depth } = frame;
    const x = Math.round(left * container.clientWidth);
    const right = Math.round((left + width) * container.clientWidth);
    const gap = right - x > 2 ? 1 : 0;
    const y = depth * ROW_HEIGHT - container.scrollTop;
    const pixelWidth = Math.max(right - x - gap, isHighlighted(frame) ? MIN_HIGHLIGHT_WIDTH : 0);
    return new DOMRect(
        Math.min(x, container.clientWidth - pixelWidth),
        y,
        pixelWidth,
        ROW_HEIGHT - 1,
    );
}

function paintGraph() {
    if (!graph) return;
    const context = resetCanvas(canvas, container.clientWidth, container.clientHeight);
    const palette = new Palette();
    const font = `${FONT_SIZE}px ${getThemeVariable("mono")}`;
    context.font = font;
    const characterWidth = context.measureText("m").width;
    const hasSearch = getState().has("search");
    const firstRow = Math.floor(container.scrollTop / ROW_HEIGHT);
    const rowCount = Math.ceil(container.clientHeight / ROW_HEIGHT) + 1;
    const frames = graph.rows.slice(firstRow, firstRow + rowCount).flat();

    // The widest frames are painted first, so that the palette assigns them distinct hues.
    // Highlighted frames are last, because a widened one overlaps its neighbors.
    const getLayer = (/** @type {Frame} */ frame) => Number(isHighlighted(frame));
    frames.sort((a, b) => getLayer(a) - getLayer(b) || b.width - a.width);
    for (const frame of frames) {
        const { x, y, width, height } = getFrameBounds(frame);
        if (width <= 0) continue;
        const { symbol, inlined } = frame;
        const highlighted = isHighlighted(frame);
        const isDimmed = frame.depth < graph.zoomedFrame.depth || (hasSearch && !highlighted);
        context.globalAlpha = isDimmed ? 0.4 : 1;
        if (highlighted) context.fillStyle = palette.highlightColor;
        else if (frame.change) context.fillStyle = palette.getChangeColor(frame.change);
        else if (frame.absoluteWeight && symbol.kind !== "omitted")
            context.fillStyle = palette.getSignedColor(
                Number(frame.weight) / Number(frame.absoluteWeight),
            );
        else context.fillStyle = palette.getSymbolColor(symbol, inlined);
        context.fillRect(x, y, width, height);

        const maxLength = Math.floor((width - 2 * LABEL_PADDING) / characterWidth);
        const minLength = symbol.kind === "omitted" ? symbol.name.length : MIN_LABEL_LENGTH;
        if (maxLength < minLength) continue;
        context.globalAlpha = isDimmed ? 0.7 : 1;
        context.fillStyle = palette.textColor;
        context.font = inlined ? `italic ${font}` : font;
        const prefix = symbol.guessed ? "?" : "";
        const label = prefix + shortenName(symbol.name, maxLength - prefix.length);
        context.fillText(label, x + LABEL_PADDING, y + ROW_HEIGHT / 2, width - LABEL_PADDING);
    }
    if (activeFrame) {
        const { x, y, width, height } = getFrameBounds(activeFrame);
        context.globalAlpha = 1;
        context.strokeStyle = palette.outlineColor;
        context.strokeRect(x + 0.5, y + 0.5, width - 1, height - 1);
    }
}

/**
 * Outlines `frame` and shows its tooltip, or clears both if it is undefined.
 * @param {Frame | undefined} frame
 * @param {{x: number, y: number}} tooltipAnchor in viewport coordinates
 */
function setActiveFrame(frame, tooltipAnchor) {
    if (frame && graph) showTooltip(frame, graph.flameGraph, graph.isBottomUp, tooltipAnchor);
    else hideTooltip();
    canvas.style.cursor = frame ? "pointer" : "";
    if (frame === activeFrame) return;
    activeFrame = frame;
    paintGraph();
}

/** @param {Frame} frame has the cursor, and is in view */
function activateCursorFrame(frame) {
    pointerEvent = undefined;
    const origin = container.getBoundingClientRect();
    const { x, y } = getFrameBounds(frame);
    setActiveFrame(frame, { x: origin.x + x, y: origin.y + y + ROW_HEIGHT / 2 });
}

/** Keeps the tooltip on the frame under the pointer, or else on the active frame while visible. */
function updateTooltipAndPaint() {
    if (pointerEvent) {
        setActiveFrame(findFrameUnderPointer(pointerEvent), pointerEvent);
    } else if (activeFrame) {
        const { top, bottom } = getFrameBounds(activeFrame);
        if (bottom > 0 && top < container.clientHeight) activateCursorFrame(activeFrame);
        else hideTooltip();
    }
    paintGraph();
}

/** @param {MouseEvent} event */
function findFrameUnderPointer({ clientX, clientY }) {
    const origin = container.getBoundingClientRect();
    const row = graph?.rows[Math.floor((clientY - origin.y + container.scrollTop) / ROW_HEIGHT)];
    const xFraction = (clientX - origin.x) / container.clientWidth;
    return row?.find(({ left, width }) => xFraction >= left && xFraction < left + width);
}

/** @param {Frame | undefined} frame for a placeholder, its parent is zoomed to */
function zoomToFrame(frame) {
    const target = frame?.symbol.kind === "omitted" ? frame.parent : frame;
    if (target) updateState({ zoom: getZoomPath(target) });
}

/**
 * Returns the frame that each arrow key moves to from `frame`.
 * @param {Frame} frame
 * @param {Frame[][]} rows
 * @returns {Record<string, Frame | undefined>}
 */
function findAdjacentFrames(frame, rows) {
    const row = rows[frame.depth];
    const index = row.indexOf(frame);
    return {
        ArrowUp: frame.parent,
        ArrowDown: rows[frame.depth + 1]?.find(({ parent }) => parent === frame),
        ArrowLeft: row[index - 1],
        ArrowRight: row[index + 1],
    };
}

/** @param {KeyboardEvent} event */
function handleKeyDown(event) {
    if (!graph || event.altKey) return;
    const startFrame = activeFrame ?? cursorFrame ?? graph.zoomedFrame;
    if (event.key === "Enter") zoomToFrame(startFrame);
    if (!event.key.startsWith("Arrow")) return;
    event.preventDefault();
    const frame = findAdjacentFrames(startFrame, graph.rows)[event.key] ?? startFrame;
    const top = frame.depth * ROW_HEIGHT;
    const minScrollTop = top + ROW_HEIGHT - container.clientHeight;
    container.scrollTop = Math.min(top, Math.max(container.scrollTop, minScrollTop));
    revealFrame(frame);
    activateCursorFrame(frame);
}

observeSizeAndTheme(container, paintGraph);
container.addEventListener("scroll", updateTooltipAndPaint);
container.addEventListener("keydown", handleKeyDown);
addEventListener("focusout", () => pointerEvent || hideTooltip());
canvas.addEventListener("mousemove", (event) => {
    pointerEvent = event;
    setActiveFrame(findFrameUnderPointer(event), event);
});
canvas.addEventListener("wheel", (event) => (pointerEvent = event), { passive: true });
canvas.addEventListener("mouseleave", (event) => {
    pointerEvent = undefined;
    setActiveFrame(undefined, event);
});
canvas.addEventListener("click", (event) => zoomToFrame(findFrameUnderPointer(event)));
