// Fetches responses from the server or, in an exported page, from the JSON embedded in it.

/** @import { Responses, Row, Table } from "page/api_types.js" */

const embeddedJson = document.getElementById("responses")?.textContent;
/** @type {Responses | undefined} */
const embeddedResponses = embeddedJson ? JSON.parse(embeddedJson) : undefined;

/** An exported page contains the responses for one selection, so it cannot change the filters. */
export const isExported = embeddedResponses !== undefined;

/** A request that failed because of the connection, so that repeating it may succeed. */
export class ConnectionError extends Error {}

/**
 * Returns the response of `endpoint`. Rejects with an Error whose message is meant for the user.
 * @template {keyof Responses} Endpoint
 * @param {Endpoint} endpoint
 * @param {URLSearchParams} parameters
 * @returns {Promise<Responses[Endpoint]>}
 */
export async function fetchResponse(endpoint, parameters) {
    if (embeddedResponses)
        return readEmbeddedResponses(embeddedResponses, endpoint, parameters)[endpoint];
    const throwConnectionError = () => {
        throw new ConnectionError(
            "The server is not responding. Is `sampletrie serve` still running?",
        );
    };
    const response = await fetch(`${endpoint}?${parameters}`).catch(throwConnectionError);
    const body = await response.text().catch(throwConnectionError);
    if (!response.ok) throw new Error(body);
    return JSON.parse(body);
}

/**
 * Returns `responses` with the entry for `endpoint` searched and sorted as the server would do it.
 * @param {Responses} responses
 * @param {keyof Responses} endpoint
 * @param {URLSearchParams} parameters
 * @returns {Responses}
 */
function readEmbeddedResponses(responses, endpoint, parameters) {
    const search = parameters.get("search");
    const pattern = search ? new RegExp(search) : undefined;
    if (endpoint === "table")
        return { ...responses, table: filterAndSortTable(responses.table, pattern, parameters) };
    if (endpoint === "flame") {
        const selectedRow = responses.table.rows.find(
            ({ key }) => key === parameters.get("function"),
        );
        for (const symbol of responses.flame.symbols.slice(1)) {
            symbol.matched = pattern?.test(symbol.name);
            symbol.selected = selectedRow && selectedRow.functionHash === symbol.functionHash;
        }
    }
    return responses;
}

/** @type {Record<string, (a: Row, b: Row) => number>} by the value of the parameter `sort` */
const ROW_COMPARATORS = {
    self: (a, b) => Math.abs(Number(b.self)) - Math.abs(Number(a.self)),
    total: (a, b) => Math.abs(Number(b.total)) - Math.abs(Number(a.total)),
    change: () => 0, // the embedded rows of a comparison are in this order
    name: (a, b) => Number(a.name > b.name) - Number(a.name < b.name),
};

/**
 * @param {Table} table
 * @param {RegExp | undefined} pattern
 * @param {URLSearchParams} parameters
 * @returns {Table}
 */
function filterAndSortTable(table, pattern, parameters) {
    const rows = table.rows.filter((row) => pattern?.test(row.name) ?? true);
    rows.sort(ROW_COMPARATORS[parameters.get("sort") ?? (table.baseTotal ? "change" : "self")]);
    return {
        ...table,
        rows: rows.slice(0, Number(parameters.get("limit"))),
        rowCount: pattern ? rows.length : table.rowCount,
        unsearchedRowCount: pattern ? table.rowCount - table.rows.length : 0,
    };
}
