// The entry point. Defines the request parameters of each panel, and refreshes the panels whenever
// the state in the URL changes.

import { fetchResponse, isExported } from "page/api_client.js";
import { renderComparison } from "page/comparison.js";
import { renderControls } from "page/controls.js";
import { createElement, getElement } from "page/dom.js";
import { renderFilterMenus } from "page/filter_menus.js";
import { highlightSelectedFrames, renderFlameGraph } from "page/flame.js";
import { escapeControlCharacters, formatCompact, formatExact, formatPercent } from "page/format.js";
import { createPanel, refreshPanels } from "page/panel.js";
import {
    TREE_OPTIONS,
    filterKeys,
    getState,
    getStateSubset,
    registerContextFields,
    updateState,
} from "page/state.js";
import { getRowLimit, highlightSelectedRow, renderCalls, renderTable } from "page/table.js";
import { registerParsedTimes, setEndTime } from "page/time_window.js";
import { paintTimeline, renderTimeline } from "page/timeline.js";

/** @import { Capture, FlameGraph, Menus, SearchResult, Warnings } from "page/api_types.js" */

const capture = await fetchResponse("capture", new URLSearchParams());

/** If the table has another dimension, the server maps its matching and selected rows to frames. */
function getFlameGraphParameters() {
    const state = getState();
    const keys = [...filterKeys, ...TREE_OPTIONS, "zoom", "search"];
    const hasSameDimension = state.get("by") === (state.has("code") ? "code" : null);
    if (!hasSameDimension && (state.has("function") || state.has("search")))
        keys.push("by", "function");
    return getStateSubset(keys);
}

function getTableParameters() {
    const parameters = getStateSubset([...filterKeys, "by", "sort", "search"]);
    parameters.set("limit", String(getRowLimit()));
    return parameters;
}

/** Also shows or hides the panel. */
function getCallsParameters() {
    const isVisible = !isExported && getState().has("function") && !getState().has("by");
    getElement("calls", HTMLElement).hidden = !isVisible;
    return isVisible ? getStateSubset([...filterKeys, "function"]) : undefined;
}

/** Also shows or hides the search result. */
function getSearchParameters() {
    const isVisible = !isExported && getState().has("search");
    getElement("search-result", HTMLElement).hidden = !isVisible;
    return isVisible ? getStateSubset([...filterKeys, "by", "code", "search"]) : undefined;
}

/**
 * The timeline is the control for the time and thread filters, so it ignores them. Its own time
 * range is `span-from` to `span-to`.
 */
function getTimelineParameters() {
    if (!capture.hasTimes) return undefined;
    const keys = filterKeys.filter((key) => !["from", "to", "thread"].includes(key));
    const parameters = getStateSubset(keys);
    for (const bound of ["from", "to"]) {
        const time = getState().get(`span-${bound}`);
        if (time) parameters.set(bound, time);
    }
    return parameters;
}

/**
 * Renders the flame graph, and the total and time window that its response includes.
 * @param {FlameGraph} flameGraph
 */
function renderSelection(flameGraph) {
    const summary = getElement("summary", HTMLElement);
    summary.textContent = formatCompact(flameGraph.total, flameGraph.unit);
    if (flameGraph.referenceTotal)
        summary.textContent += ` net; 100% is ${formatCompact(flameGraph.referenceTotal, flameGraph.unit)}`;
    summary.title = formatExact(flameGraph.total, flameGraph);
    getElement("value", HTMLSelectElement).value = flameGraph.value;
    renderComparison(flameGraph);
    registerParsedTimes(flameGraph, "");
    paintTimeline();
    renderFlameGraph(flameGraph);
}

function clearSelection() {
    Object.assign(getElement("summary", HTMLElement), { textContent: "–", title: "" });
    getElement("comparison", HTMLElement).textContent = "–";
}

/**
 * Shows one weight, or two if the graph and the table both have matches and their weights differ.
 * @param {SearchResult} searchResult
 */
function renderSearchResult({ weight, graphWeight, unit, total }) {
    const weights = [...new Set([graphWeight, weight])].filter(Number);
    const [firstText, secondText] = (weights.length ? weights : ["0"]).map(
        (amount) => `${formatCompact(amount, unit)} (${formatPercent(amount, total)})`,
    );
    getElement("search-result", HTMLElement).textContent = secondText
        ? `frames ${firstText}, rows ${secondText}`
        : firstText;
}

function clearSearchResult() {
    getElement("search-result", HTMLElement).textContent = "";
}

/** @param {Menus} menus */
function showUnnamedFieldMenus({ fieldNames }) {
    for (const name of fieldNames) getElement(name, HTMLElement).hidden = false;
}

/** @param {Warnings} response */
function renderWarnings({ warnings }) {
    const paragraphs = warnings.map(({ isDamage, text }) =>
        createElement("p", { className: isDamage ? "damage" : "" }, escapeControlCharacters(text)),
    );
    getElement("warnings", HTMLElement).replaceChildren(...paragraphs);
}

/**
 * Builds the parts of the page that do not depend on the state.
 * @param {Capture} capture
 */
function renderCapture({ title, valueTypes, contextFields, hasTimes, hasFrees, hasBase }) {
    document.title = `${escapeControlCharacters(title)} · Sampletrie`;
    getElement("title", HTMLElement).textContent = escapeControlCharacters(title);
    const valueSelect = getElement("value", HTMLSelectElement);
    valueSelect.replaceChildren(
        ...valueTypes.map((name) => new Option(escapeControlCharacters(name), name)),
    );
    valueSelect.disabled = isExported || valueTypes.length < 2;
    valueSelect.addEventListener("change", () =>
        updateState({ value: valueSelect.value !== capture.implicitValue && valueSelect.value }),
    );
    renderFilterMenus(contextFields);
    // With a base, the default sort order is by change, so sorting by self must be explicit.
    if (hasBase) getElement("sort-by-self", HTMLElement).dataset.set = "sort=self";

    // An element with the class if-CONDITION is hidden unless the condition is true.
    const conditions = {
        served: !isExported,
        "has-times": hasTimes,
        "has-frees": hasFrees,
        "has-base": hasBase,
        "no-base": !hasBase,
    };
    for (const [condition, isTrue] of Object.entries(conditions)) {
        if (isTrue) continue;
        for (const element of document.querySelectorAll(`.if-${condition}`))
            element.setAttribute("hidden", "");
    }
}

/**
 * Copies the command-line options into the state. A URL that already has a state keeps it, even an
 * empty one, unless the page is exported and therefore has data only for these options.
 */
function applyInitialOptions() {
    if (location.href.includes("#") && !isExported) return;
    const options = new URLSearchParams(capture.initialOptions);
    const changes = [...filterKeys, ...TREE_OPTIONS].map((key) => [key, options.getAll(key)]);
    updateState(Object.fromEntries(changes), { replace: true });
}

// The timeline is first: it is the fastest, and lets the user narrow down a very large capture.
const panels = [
    createPanel("timeline", getTimelineParameters, renderTimeline),
    createPanel("flame", getFlameGraphParameters, renderSelection, clearSelection),
    createPanel("table", getTableParameters, renderTable),
    createPanel("calls", getCallsParameters, renderCalls),
    createPanel("search", getSearchParameters, renderSearchResult, clearSearchResult),
    createPanel(
        "menus",
        () => (isExported ? undefined : new URLSearchParams()),
        showUnnamedFieldMenus,
    ),
    createPanel("warnings", () => getStateSubset(["value", "kind", "live"]), renderWarnings),
];

function refreshPage() {
    renderControls();
    highlightSelectedRow();
    highlightSelectedFrames();
    refreshPanels(panels);
}

registerContextFields(capture.contextFields);
setEndTime(Number(capture.endTime));
renderCapture(capture);
applyInitialOptions();
addEventListener("hashchange", refreshPage);
refreshPage();
