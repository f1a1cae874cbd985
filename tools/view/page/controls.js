// Binds the form fields, buttons and keyboard shortcuts to the state. A field's `name` is its state
// key. A button's `data-set` is a query string of the state changes that it applies; the button is
// shown as pressed while the state agrees with the first of them.

import { isExported } from "page/api_client.js";
import { createElement, getElement } from "page/dom.js";
import { closeMenus } from "page/filter_menus.js";
import { moveToAdjacentMatch } from "page/flame.js";
import { quoteForShell } from "page/format.js";
import {
    BOOLEAN_FILTERS,
    filterKeys,
    getState,
    getStateSubset,
    toggleItemFilter,
    updateState,
} from "page/state.js";
import { moveTimeWindow } from "page/time_window.js";

const searchInput = getElement("search", HTMLInputElement);
const helpDialog = getElement("help", HTMLDialogElement);
const darkSchemeQuery = matchMedia("(prefers-color-scheme: dark)");
/** @type {NodeListOf<HTMLInputElement>} */
const fields = document.querySelectorAll("input[name], select[name]");
/** @type {NodeListOf<HTMLElement>} */
const stateButtons = document.querySelectorAll("[data-set]");

/** @param {HTMLElement} button */
function getButtonChanges(button) {
    return Object.fromEntries(new URLSearchParams(button.dataset.set));
}

function isDarkTheme() {
    return (getState().get("theme") ?? (darkSchemeQuery.matches ? "dark" : "light")) === "dark";
}

function toggleTheme() {
    updateState({ theme: isDarkTheme() ? "light" : "dark" }, { replace: true });
}

/** Shows each active filter as its command-line option, on a button that removes it. */
function renderActiveFilters() {
    const buttons = [...getStateSubset(filterKeys)].map(([key, value]) => {
        const text = BOOLEAN_FILTERS.includes(key)
            ? `--${key}`
            : `--${key} ${quoteForShell(value)}`;
        const onclick = () => toggleItemFilter(key, { filterValue: value });
        return createElement(
            "button",
            { title: `Remove ${text}`, disabled: isExported, onclick },
            text,
        );
    });
    getElement("filters", HTMLElement).replaceChildren(...buttons);
}

/** Updates the fields, buttons and theme to reflect the state. */
export function renderControls() {
    const state = getState();
    for (const field of fields) {
        const value = state.get(field.name) ?? "";
        if (field.type === "checkbox") field.checked = value !== "";
        else if (field.value !== value) field.value = value;
    }
    for (const button of stateButtons) {
        const [[key, value]] = Object.entries(getButtonChanges(button));
        button.ariaPressed = String((state.get(key) ?? "") === value);
    }
    const theme = isDarkTheme() ? "dark" : "light";
    if (document.documentElement.className !== theme) document.documentElement.className = theme;
    renderActiveFilters();
}

/** Makes the timeline span only the selected time window. */
function magnifyTimeWindow() {
    const state = getState();
    updateState({ "span-from": state.get("from") ?? "", "span-to": state.get("to") ?? "" });
}

/** @param {string} key a boolean member of TREE_OPTIONS */
function toggleTreeOption(key) {
    if (!isExported) updateState({ [key]: !getState().has(key), zoom: "" });
}

/** Clears the first of these that is set: search, selected function, zoom, time window. */
function clearInnermostSelection() {
    const keyGroups = [["search"], ["function"], ["zoom"], ...(isExported ? [] : [["from", "to"]])];
    const keys = keyGroups.find((group) => getStateSubset(group).size) ?? [];
    updateState(Object.fromEntries(keys.map((key) => [key, ""])));
}

/** @type {Record<string, () => void>} */
const SHORTCUTS = {
    "/": () => searchInput.select(),
    "?": () => helpDialog.showModal(),
    "[": () => isExported || moveTimeWindow(-1),
    "]": () => isExported || moveTimeWindow(1),
    b: () => toggleTreeOption("bottom-up"),
    c: () => toggleTreeOption("code"),
    d: toggleTheme,
    f: () => updateState({ tall: !getState().has("tall") }, { replace: true }),
    g: () => getElement("flame", HTMLElement).focus(),
    t: () => getElement("rows", HTMLTableSectionElement).rows[0]?.focus(),
    Escape: () =>
        document.querySelector("details[open]") ? closeMenus() : clearInnermostSelection(),
};

/** @param {KeyboardEvent} event */
function handleKeyDown(event) {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || helpDialog.open) return;
    if (target instanceof HTMLElement && target.matches("select, input:not([type=checkbox])")) {
        if (key !== "Escape") return;
        target.blur();
        if (target !== searchInput) return closeMenus();
    }
    if (!Object.hasOwn(SHORTCUTS, key)) return;
    event.preventDefault();
    SHORTCUTS[key]();
}

/** @param {KeyboardEvent} event */
function handleSearchKeyDown(event) {
    const direction = { Enter: event.shiftKey ? -1 : 1, ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!direction || event.isComposing) return;
    event.preventDefault();
    moveToAdjacentMatch(direction);
}

for (const group of document.querySelectorAll("fieldset")) group.disabled = isExported;
for (const field of fields) {
    const getValue = () => (field.type === "checkbox" ? field.checked : field.value);
    // The key of the selected row is valid only in its own dimension.
    const resets = field.name === "by" && { function: "" };
    field.addEventListener("change", () => updateState({ [field.name]: getValue(), ...resets }));
}
for (const button of stateButtons)
    button.addEventListener("click", () => updateState(getButtonChanges(button)));
searchInput.addEventListener("input", () =>
    updateState({ search: searchInput.value }, { group: "search" }),
);
searchInput.addEventListener("keydown", handleSearchKeyDown);
getElement("magnify", HTMLElement).addEventListener("click", magnifyTimeWindow);
getElement("theme", HTMLElement).addEventListener("click", toggleTheme);
getElement("show-help", HTMLElement).addEventListener("click", SHORTCUTS["?"]);
darkSchemeQuery.addEventListener("change", renderControls);
addEventListener("keydown", handleKeyDown);
