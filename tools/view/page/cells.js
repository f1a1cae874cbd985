// Creates the rows and cells of the function table, the call lists and the filter menus.

import { createElement } from "page/dom.js";
import {
    escapeControlCharacters,
    formatCompact,
    formatExact,
    formatPercent,
    formatSymbolName,
    getReferenceTotal,
} from "page/format.js";

/** @import { Amount, Selection, SymbolInfo } from "page/api_types.js" */

/**
 * Returns two cells: `amount`, and its percentage of `total` as text over a bar.
 * @param {Amount} amount
 * @param {Selection} selection
 * @param {Amount} total
 */
export function createAmountCells(amount, selection, total = getReferenceTotal(selection)) {
    const percentCell = createElement("td", { className: "percent" }, formatPercent(amount, total));
    percentCell.style.setProperty("--percent", formatPercent(amount, total).replace("-", ""));
    const title = formatExact(amount, selection);
    return [
        createElement("td", { className: "amount", title }, formatCompact(amount, selection.unit)),
        percentCell,
    ];
}

/**
 * Returns a cell with the name of `symbol` and the base name of its location.
 * @param {SymbolInfo & {inlined: boolean}} symbol
 */
export function createNameCell(symbol) {
    const [name, location] = [formatSymbolName(symbol), escapeControlCharacters(symbol.location)];
    // The name of a line ends with its location, which has its own element.
    const content = createElement(
        "div",
        {},
        createElement("span", {}, location ? name.replace(` ${location}`, "") : name),
        symbol.inlined ? createElement("em", {}, "inlined") : "",
        createElement("small", {}, createElement("bdi", {}, location.replace(/^.*\//, ""))),
    );
    return createElement("td", { className: "name", title: `${name}\n${location}` }, content);
}

/**
 * Returns a row that calls `onSelect` on a click, Enter or Space. The arrow keys move the focus.
 * @param {() => void} onSelect
 * @param {HTMLElement[]} cells
 */
export function createSelectableRow(onSelect, cells) {
    const row = createElement("tr", { tabIndex: 0, onclick: onSelect }, ...cells);
    row.addEventListener("keydown", (event) => {
        const adjacentRow = { ArrowUp: row.previousSibling, ArrowDown: row.nextSibling }[event.key];
        if (adjacentRow instanceof HTMLElement) adjacentRow.focus();
        else if (event.key === "Enter" || event.key === " ") onSelect();
        else return;
        event.preventDefault();
    });
    return row;
}
