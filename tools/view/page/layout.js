// Computes the horizontal position of each frame of a flame graph, as a fraction of its width.

/** @import { Amount, Change, FlameGraph, SymbolInfo } from "page/api_types.js" */

/**
 * One rectangle of the flame graph: a node, or the placeholder for a node's omitted children.
 * @typedef {object} Frame
 * @property {SymbolInfo} symbol its `kind` is "omitted" in a placeholder
 * @property {Frame | undefined} parent
 * @property {Frame[]} children
 * @property {number} depth 0 for the root
 * @property {Amount} weight
 * @property {Amount} [self]
 * @property {Amount} [absoluteWeight] the sum of its samples' absolute weights, if any is negative
 * @property {boolean} inlined
 * @property {Change} [change]
 * @property {number} size its fraction of the total, plus that in the base capture if there is one,
 *     so that a frame which exists only in the base is visible
 * @property {number} left from 0 to 1
 * @property {number} width from 0 to 1
 */

/**
 * @typedef {object} Layout
 * @property {Frame[][]} rows the frames of each depth, from left to right
 * @property {Frame} zoomedFrame has the full width, as its ancestors do
 */

const ZOOM_PATH_SEPARATOR = ".";

/**
 * Returns the value of the state key `zoom` for `frame`: the symbol keys from the root to it.
 * @param {Frame} frame
 */
export function getZoomPath(frame) {
    const keys = [];
    for (let ancestor = frame; ancestor.parent; ancestor = ancestor.parent)
        keys.push(ancestor.symbol.key);
    return keys.reverse().join(ZOOM_PATH_SEPARATOR);
}

/**
 * Returns the frame of the longest existing prefix of `path`, a result of `getZoomPath`.
 * @param {Frame} root
 * @param {string} path
 */
export function findFrameByPath(root, path) {
    let frame = root;
    for (const key of path.split(ZOOM_PATH_SEPARATOR)) {
        const child = frame.children.find(({ symbol }) => symbol.key === key);
        if (!child) break;
        frame = child;
    }
    return frame;
}

/**
 * Converts the preorder list of nodes to a tree of frames.
 * @param {FlameGraph} flameGraph
 * @returns {Frame} the root
 */
function buildFrameTree({ nodes, symbols, total, baseTotal, absoluteWeights, sizes }) {
    /** @type {(weight?: Amount, totalWeight?: Amount) => number} */
    const computeFraction = (weight, totalWeight) =>
        Math.abs(Number(weight ?? 0) / (Number(totalWeight) || 1));
    /**
     * @type {(parent: Frame | undefined, symbol: SymbolInfo, weight: Amount, baseWeight?: Amount)
     *     => Frame}
     */
    const createFrame = (parent, symbol, weight, baseWeight) => ({
        parent,
        children: [],
        depth: parent ? parent.depth + 1 : 0,
        symbol,
        weight,
        inlined: false,
        size: computeFraction(weight, total) + computeFraction(baseWeight, baseTotal),
        left: 0,
        width: 1,
    });
    /** @type {(frame: Frame, index: number) => Frame} corrects the size for negative weights */
    const resizeFrame = (frame, index) => {
        const absoluteWeight = absoluteWeights[index];
        if (!absoluteWeight) return Object.assign(frame, { size: sizes[index] ?? frame.size });
        const size = computeFraction(absoluteWeight, absoluteWeights[0]);
        return Object.assign(frame, { absoluteWeight, size });
    };
    /** @type {Frame[]} the latest frame at each depth */
    const ancestors = [];
    const placeholders = [];
    for (const [index, node] of nodes.entries()) {
        const [depth, symbolIndex, weight, self, inlined, omitted, change] = node;
        const frame = createFrame(
            ancestors[depth - 1],
            symbols[symbolIndex],
            weight,
            change?.baseWeight,
        );
        ancestors[depth] = Object.assign(frame, { self, inlined, change });
        resizeFrame(frame, 2 * index);
        frame.parent?.children.push(frame);
        if (!omitted.length) continue;
        const [omittedCount, omittedWeight, omittedBaseWeight] = omitted;
        const symbol = createPlaceholderSymbol(omittedCount);
        const placeholder = createFrame(frame, symbol, omittedWeight, omittedBaseWeight);
        placeholders.push(resizeFrame(placeholder, 2 * index + 1));
    }
    // A placeholder is the last child of its parent.
    for (const placeholder of placeholders) placeholder.parent?.children.push(placeholder);
    return ancestors[0];
}

/**
 * @param {number} omittedCount
 * @returns {SymbolInfo}
 */
function createPlaceholderSymbol(omittedCount) {
    const name = `${omittedCount} too narrow to draw`;
    return { name, kind: "omitted", key: "omitted", location: "" };
}

/**
 * Sets `left` and `width` of the children of `parent`, and returns them.
 * @param {Frame} parent
 * @param {number} scale the width of a frame whose size is 1
 */
function positionChildren(parent, scale) {
    const right = parent.left + parent.width;
    let left = parent.left;
    for (const child of parent.children) {
        child.left = left;
        // Rounded sizes can sum to more than that of the parent.
        child.width = Math.min(child.size * scale, right - left);
        left += child.width;
    }
    return parent.children;
}

/**
 * @param {FlameGraph} flameGraph
 * @param {string} zoomPath see `getZoomPath`; its longest existing prefix is used
 * @returns {Layout}
 */
export function computeLayout(flameGraph, zoomPath) {
    const zoomedFrame = findFrameByPath(buildFrameTree(flameGraph), zoomPath);
    const rows = [[zoomedFrame]];
    for (let ancestor = zoomedFrame.parent; ancestor; ancestor = ancestor.parent)
        rows.push([ancestor]);
    rows.reverse();
    const scale = 1 / (zoomedFrame.size || 1);
    for (let row = [zoomedFrame]; ; rows.push(row)) {
        row = row.flatMap((frame) => positionChildren(frame, scale));
        if (!row.length) return { rows, zoomedFrame };
    }
}
