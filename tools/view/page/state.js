// The UI state. All of it is stored in the URL fragment, so that links, reloading and the back
// button work. The key of a filter is the name of the corresponding command-line option.

/** @import { ContextField } from "page/api_types.js" */

/** The keys of the filters that take no argument. */
export const BOOLEAN_FILTERS = ["live", "no-inline", "no-fixup", "show-invisible"];
/** The keys that determine the structure of the flame graph's trie. */
export const TREE_OPTIONS = ["bottom-up", "code", "tags", "transitions"];
/** The keys of all filters. `registerContextFields` completes the list at startup. */
export const filterKeys = [
    ...["value", "from", "to", "kind", "focus", "ignore", "hide"],
    ...BOOLEAN_FILTERS,
];

/**
 * New values by key. true is stored as "1"; false and "" remove the key.
 * @typedef {Record<string, string | string[] | boolean>} StateChanges
 */

/**
 * Adds the server's context fields to `filterKeys`.
 * @param {ContextField[]} fields
 */
export function registerContextFields(fields) {
    filterKeys.push(...fields.map(({ name }) => name));
}

/** Returns a copy of the current state. */
export function getState() {
    return new URLSearchParams(location.hash.slice(1));
}

/**
 * Returns the entries of the current state whose key is in `keys`.
 * @param {string[]} keys
 */
export function getStateSubset(keys) {
    return new URLSearchParams([...getState()].filter(([key]) => keys.includes(key)));
}

/**
 * Applies `changes`, and dispatches a hashchange event if the state is different afterwards.
 * @param {StateChanges} changes
 * @param {{replace?: boolean, group?: string}} options `replace` overwrites the current history
 *     entry. Consecutive updates with the same `group` share one new entry.
 */
export function updateState(changes, { replace = false, group } = {}) {
    const state = getState();
    for (const [key, values] of Object.entries(changes)) {
        state.delete(key);
        for (const value of [values].flat()) {
            if (value) state.append(key, value === true ? "1" : value);
        }
    }
    if (String(state) === String(getState())) return;
    if (replace || (group && history.state === group))
        history.replaceState(history.state, "", `#${state}`);
    else history.pushState(group, "", `#${state}`);
    dispatchEvent(new HashChangeEvent("hashchange"));
}

/** @typedef {{filterValue?: string, filterAliases?: string[]}} FilterItem such as a thread */

/**
 * Returns the values of the filter `key` that select `item`.
 * @param {string} key
 * @param {FilterItem} item
 */
export function findItemFilters(key, { filterValue, filterAliases = [] }) {
    return getState()
        .getAll(key)
        .filter((value) => value === filterValue || filterAliases.includes(value));
}

/**
 * Removes the values of the filter `key` that select `item`, or adds one if there are none.
 * @param {string} key
 * @param {FilterItem} item
 */
export function toggleItemFilter(key, item) {
    const [values, itemValues] = [getState().getAll(key), findItemFilters(key, item)];
    updateState({
        [key]: itemValues.length
            ? values.filter((value) => !itemValues.includes(value))
            : [...values, item.filterValue ?? ""],
    });
}
