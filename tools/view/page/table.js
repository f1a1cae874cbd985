// Renders the table of self and total weights, and the callers and callees of its selected row.

import { createAmountCells, createNameCell, createSelectableRow } from "page/cells.js";
import { describeInsignificance, isIncrease } from "page/comparison.js";
import { createElement, getElement } from "page/dom.js";
import { formatChange, formatSymbolName, groupDigits } from "page/format.js";
import { filterKeys, getState, getStateSubset, updateState } from "page/state.js";

/** @import { Call, Calls, Change, Row, Table } from "page/api_types.js" */

const DEFAULT_ROW_LIMIT = 100;
const CALLS_PER_PAGE = 1000;
const tableBody = getElement("rows", HTMLTableSectionElement);
const moreButton = getElement("more-rows", HTMLButtonElement);
const callsPanel = getElement("calls", HTMLElement);

/** @type {string | undefined} the state, except for the limit, that the rows were rendered for */
let renderedQuery;

/** Returns the number of rows to request. */
export function getRowLimit() {
    return Number(getState().get("limit") ?? DEFAULT_ROW_LIMIT);
}

/**
 * @param {Change} change
 * @param {Table} table
 */
function createChangeCell(change, table) {
    const direction = isIncrease(change) ? "increase" : "decrease";
    const className = `amount ${change.significant ? direction : "noise"}`;
    const title = describeInsignificance(change);
    const isUnchanged = (table.comparison?.kind === "shares" ? change.points : change.amount) === 0;
    const text = isUnchanged ? "" : formatChange(change, table);
    return createElement("td", { className, title }, text);
}

/**
 * @param {Row} row
 * @param {Table} table
 */
function createTableRow(row, table) {
    const toggleSelection = () =>
        updateState({ function: getState().get("function") !== row.key && row.key });
    const element = createSelectableRow(toggleSelection, [
        ...[row.change, row.totalChange].flatMap((change) =>
            change ? [createChangeCell(change, table)] : [],
        ),
        ...createAmountCells(row.self, table),
        ...createAmountCells(row.total, table),
        createNameCell(row),
    ]);
    element.dataset.key = row.key;
    return element;
}

/** @param {Table} table */
function describeMissingRows({ rowCount, unsearchedRowCount }) {
    if (unsearchedRowCount) {
        const count = groupDigits(String(unsearchedRowCount));
        return `Rows omitted from this file, and so not searched: ${count}. Use sampletrie serve to search all.`;
    }
    return !rowCount && getState().has("search") ? "No row matches the search." : "";
}

/** @param {Table} table */
export function renderTable(table) {
    const focusedRow = [...tableBody.rows].find((row) => row === document.activeElement);
    const rows = table.rows.map((row) => createTableRow(row, table));
    tableBody.replaceChildren(...rows);
    const query = String(getStateSubset([...filterKeys, "by", "sort", "search"]));
    if (query !== renderedQuery) getElement("table", HTMLElement).scrollTop = 0;
    renderedQuery = query;
    if (focusedRow)
        (rows.find((row) => row.dataset.key === focusedRow.dataset.key) ?? rows[0])?.focus();
    getElement("table-note", HTMLElement).textContent = describeMissingRows(table);
    moreButton.hidden = table.rows.length >= table.rowCount;
    moreButton.disabled = table.rows.length < getRowLimit();
    moreButton.textContent = `${groupDigits(String(table.rowCount - table.rows.length))} more`;
    highlightSelectedRow();
}

/** Highlights the row of the function in the state key `function`. */
export function highlightSelectedRow() {
    const selectedKey = getState().get("function");
    for (const row of tableBody.rows) row.ariaCurrent = String(row.dataset.key === selectedKey);
}

/**
 * Appends one page of `calls` to `body`, and a row that appends the next page if there is one.
 * @param {HTMLElement} body
 * @param {Call[]} calls
 * @param {(call: Call) => HTMLElement} createCallRow
 */
function appendCallRows(body, calls, createCallRow) {
    body.append(...calls.slice(0, CALLS_PER_PAGE).map(createCallRow));
    const remainingCalls = calls.slice(CALLS_PER_PAGE);
    if (!remainingCalls.length) return;
    const text = `${groupDigits(String(remainingCalls.length))} more`;
    const moreRow = createSelectableRow(() => {
        appendCallRows(body, remainingCalls, createCallRow);
        /** @type {HTMLElement} */ (moreRow.nextSibling).focus();
        moreRow.remove();
    }, [createElement("td", { colSpan: 3 }, text)]);
    body.append(moreRow);
}

/** @param {Calls} calls */
export function renderCalls(calls) {
    const { selectedFunction } = calls;
    /** @param {Call} call */
    const createCallRow = (call) =>
        createSelectableRow(
            () => updateState({ function: call.key }),
            [
                ...createAmountCells(
                    call.weight,
                    calls,
                    calls.referenceTotal ?? selectedFunction?.total,
                ),
                createNameCell(call),
            ],
        );
    const title = selectedFunction
        ? formatSymbolName(selectedFunction)
        : "This function has no samples in the selection.";
    Object.assign(getElement("selected-function", HTMLElement), { textContent: title, title });
    const focusedList = document.activeElement?.closest("#callers, #callees");
    for (const direction of /** @type {const} */ (["callers", "callees"])) {
        const body = getElement(direction, HTMLElement);
        body.replaceChildren();
        appendCallRows(body, calls[direction], createCallRow);
    }
    callsPanel.scrollTop = 0;
    if (!focusedList) return;
    // The focused row was replaced. Without a row in its list, the other list gets the focus.
    const fallback = callsPanel.querySelector("tr") ?? callsPanel.querySelector("button");
    (focusedList.querySelector("tr") ?? fallback)?.focus();
}

moreButton.addEventListener("click", () =>
    updateState({ limit: String(getRowLimit() * 4) }, { replace: true }),
);
