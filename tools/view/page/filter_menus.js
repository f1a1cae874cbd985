// The drop-down menus that filter by a context field, such as class or thread. A menu lists the
// field's values among the samples that match all other filters, and fetches them when it opens.

import { fetchResponse } from "page/api_client.js";
import { createAmountCells, createSelectableRow } from "page/cells.js";
import { createElement, getElement } from "page/dom.js";
import { escapeControlCharacters } from "page/format.js";
import { filterKeys, findItemFilters, getStateSubset, toggleItemFilter } from "page/state.js";

/** @import { ContextField } from "page/api_types.js" */

const MAX_MENU_ITEMS = 1000;

/**
 * Returns the content of the menu for the filter `filterKey`.
 * @param {string} filterKey
 */
async function fetchMenuContent(filterKey) {
    const parameters = getStateSubset(filterKeys.filter((key) => key !== filterKey));
    parameters.set("by", filterKey);
    parameters.set("sort", "total");
    parameters.set("limit", String(MAX_MENU_ITEMS));
    const table = await fetchResponse("table", parameters);
    const rows = table.rows.flatMap((item) => {
        const { name, filterValue, total } = item;
        if (filterValue === undefined) return [];
        const getAriaChecked = () => String(findItemFilters(filterKey, item).length > 0);
        const toggleItem = () => {
            toggleItemFilter(filterKey, item);
            row.ariaChecked = getAriaChecked();
        };
        const nameCell = createElement("td", { className: "name" }, escapeControlCharacters(name));
        const row = createSelectableRow(toggleItem, [nameCell, ...createAmountCells(total, table)]);
        return Object.assign(row, { role: "checkbox", ariaChecked: getAriaChecked() });
    });
    if (!rows.length) return createElement("p", {}, "None in this selection.");
    const omittedCount = table.rowCount - table.rows.length;
    const note = createElement("td", { colSpan: 3 }, `${omittedCount} more with smaller totals`);
    return createElement("table", {}, ...rows, omittedCount ? createElement("tr", {}, note) : "");
}

/** @param {ContextField} field */
function createMenu({ name, title, hasMenu }) {
    const content = createElement("div", { className: "menu" });
    const menu = createElement(
        "details",
        { id: name, name: "menu", hidden: !hasMenu },
        createElement("summary", {}, title),
        content,
    );
    menu.addEventListener("toggle", async () => {
        if (!menu.open) return;
        content.replaceChildren(createElement("p", {}, "Counting…"));
        content.replaceChildren(
            await fetchMenuContent(name).catch((error) => createElement("p", {}, error.message)),
        );
    });
    return menu;
}

/**
 * Adds a menu to the header for each of `fields`. It is hidden unless `hasMenu` is true.
 * @param {ContextField[]} fields
 */
export function renderFilterMenus(fields) {
    getElement("filter-menus", HTMLElement).replaceChildren(...fields.map(createMenu));
}

/**
 * Closes every menu except the one that contains `clickedNode`.
 * @param {Node | null} clickedNode
 */
export function closeMenus(clickedNode = null) {
    for (const menu of document.querySelectorAll("details"))
        menu.open &&= menu.contains(clickedNode);
}

addEventListener("pointerdown", ({ target }) => closeMenus(/** @type {Node} */ (target)));
