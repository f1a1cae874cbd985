// A panel is an endpoint together with the part of the page that renders its response. The server
// handles one request at a time, so the panels are refreshed sequentially, and each request is for
// the state at the moment when it is sent.

import { ConnectionError, fetchResponse } from "page/api_client.js";
import { getElement } from "page/dom.js";
import { escapeControlCharacters } from "page/format.js";

/** @import { Responses } from "page/api_types.js" */

/**
 * @typedef {object} Panel
 * @property {() => boolean} isStale whether its parameters changed since its last request
 * @property {() => Promise<void>} refresh fetches and renders the response; never rejects
 * @property {() => Error | undefined} getError of the last refresh
 * @property {() => void} invalidate makes it stale
 */

const RETRY_DELAY_MS = 1000;

/** @type {Promise<void> | undefined} the refresh that is in progress */
let pendingRefresh;
/** @type {number | undefined} */
let retryTimer;

/**
 * @template {keyof Responses} Endpoint
 * @param {Endpoint} endpoint
 * @param {() => URLSearchParams | undefined} getParameters returns undefined to skip the request
 * @param {(response: Responses[Endpoint]) => void} renderResponse
 * @param {() => void} [clearFigures] removes the previous response if a request fails
 * @returns {Panel}
 */
export function createPanel(endpoint, getParameters, renderResponse, clearFigures) {
    /** @type {string | null | undefined} the query string of the last request; null if invalidated */
    let lastQuery;
    /** @type {Error | undefined} */
    let lastError;
    const isStale = () => getParameters()?.toString() !== lastQuery;
    const invalidate = () => void (lastQuery = null);
    async function refresh() {
        const parameters = getParameters();
        [lastQuery, lastError] = [parameters?.toString(), undefined];
        if (!parameters) return;
        try {
            const response = await fetchResponse(endpoint, parameters);
            // Discard the response if the state changed while the request was in flight.
            if (isStale()) invalidate();
            else renderResponse(response);
        } catch (error) {
            lastError = /** @type {Error} */ (error);
            clearFigures?.();
        }
    }
    return { isStale, refresh, invalidate, getError: () => lastError };
}

/** @param {Panel[]} panels */
async function refreshStalePanels(panels) {
    document.body.ariaBusy = "true";
    for (let stalePanel; (stalePanel = panels.find((panel) => panel.isStale()));) {
        await stalePanel.refresh();
        const error = panels.map((panel) => panel.getError()).find(Boolean);
        getElement("error", HTMLElement).textContent = escapeControlCharacters(
            error?.message ?? "",
        );
    }
    document.body.ariaBusy = "false";
    pendingRefresh = undefined;
    if (panels.some((panel) => panel.getError() instanceof ConnectionError))
        retryTimer = setTimeout(() => refreshPanels(panels), RETRY_DELAY_MS);
}

/**
 * Refreshes the panels that are stale or have failed, until none is stale. The body's `aria-busy`
 * is true meanwhile. Repeats that periodically while the server does not respond.
 * @param {Panel[]} panels in descending priority
 */
export function refreshPanels(panels) {
    clearTimeout(retryTimer);
    for (const panel of panels) if (panel.getError()) panel.invalidate();
    if (panels.some((panel) => panel.isStale())) pendingRefresh ??= refreshStalePanels(panels);
}

/** Resolves when every panel shows the current state or has failed. */
export async function waitForPanels() {
    await pendingRefresh;
}
