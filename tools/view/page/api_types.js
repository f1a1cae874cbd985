// The types of the JSON responses that tools/view/*.c writes. This module contains no code.

/**
 * An exact decimal. It is a string because a JavaScript number has only 53 bits of precision:
 * convert it to a number for layout, but never to display it exactly.
 * @typedef {string} Amount
 */

/**
 * A property of a sample that it can be filtered and grouped by, such as its thread or class.
 * @typedef {object} ContextField
 * @property {string} name the filter's key in the URL, and its value of the parameter `by`
 * @property {string} title the label of its menu
 * @property {boolean} hasMenu whether a filter menu is useful for this capture
 */

/**
 * @typedef {object} Capture
 * @property {string} title
 * @property {boolean} hasBase whether it is compared with a base capture
 * @property {boolean} hasTimes whether its samples have timestamps
 * @property {Amount} endTime of its last sample, in nanoseconds after the time origin
 * @property {boolean} hasFrees whether it records the freeing of allocations
 * @property {string[]} valueTypes the valid values of the parameter `value`
 * @property {string} [implicitValue] the one of those that is selected by omitting the parameter,
 *     because the base has it under another name
 * @property {ContextField[]} contextFields
 * @property {[name: string, value: string][]} initialOptions from the command line
 */

/**
 * The totals of the samples that match a request's filters.
 * @typedef {object} Selection
 * @property {string} value the name of the value type
 * @property {string} unit
 * @property {Amount} total
 * @property {Amount} [referenceTotal] the weight that is 100%; present if some weights are negative
 * @property {Amount} [baseTotal] the total in the base capture
 * @property {Comparison} [comparison] present if there is a base capture
 * @property {Amount} [from] start of the time window, in nanoseconds after the time origin
 * @property {Amount} [to] end of the time window
 */

/**
 * @typedef {object} SymbolInfo
 * @property {string} name
 * @property {string} key identifies the symbol in the URL
 * @property {string} kind such as "native", "unnamed" or "tag"
 * @property {string} location its file and line, or its module
 * @property {string} [filterValue] the value with which its context field's filter selects it
 * @property {string[]} [filterAliases] the other values that do: its ID and its plain name
 * @property {string} [functionHash] equal for a function and its codes; only with a graph by code
 * @property {boolean} [guessed] whether its address had several names, so the name is ambiguous
 * @property {boolean} [matched] in a flame graph: it or a row that maps to it matches the search
 * @property {boolean} [selected] in a flame graph: the selected row of another dimension maps to it
 */

/**
 * The difference between the base capture and this one.
 * @typedef {object} Change
 * @property {Amount} baseWeight
 * @property {number} points the increase, in percentage points of the total
 * @property {number} amount the increase, in the value's unit
 * @property {number | null} percent the compared increase: `points`, or `amount` in percent of the
 *     base's total, which is null if that is 0
 * @property {boolean} significant whether it is too large to be noise
 * @property {boolean} [isUnmatched] whether missing symbols prevent a comparison
 */

/**
 * @typedef {object} Comparison
 * @property {Amount} baseReferenceTotal the weight that is 100% in the base capture
 * @property {"absolute" | "shares"} kind
 * @property {"sampling" | "none" | "unknown"} noise
 * @property {number | null} resolution the smallest detectable `percent` of a Change, if known
 * @property {Change} totalChange
 */

/**
 * The nodes are in preorder, with siblings sorted by weight. The children of a node that are too
 * narrow to draw are summarized in `omitted`, which is empty if there are none. If some
 * weights are negative, `absoluteWeights` has two sums of absolute weights for each node: its own,
 * and that of its omitted children. Otherwise it is empty. With a base, `sizes` replaces it, and has
 * each sum as a fraction of its capture's, added over both captures.
 * @typedef {[] | [count: number, weight: Amount, baseWeight?: Amount]} OmittedChildren
 * @typedef {[depth: number, symbolIndex: number, weight: Amount, self: Amount, inlined: boolean,
 *     omitted: OmittedChildren, change?: Change]} FlameNode
 * @typedef {Selection & {symbols: SymbolInfo[], nodes: FlameNode[], absoluteWeights: Amount[],
 *     sizes: number[]}} FlameGraph
 */

/**
 * `rowCount` is the number of rows before the parameter `limit` is applied.
 * `unsearchedRowCount` is the number of rows that an exported page lacks, if there is a search.
 * `change` is that of `self`.
 * @typedef {SymbolInfo & {self: Amount, total: Amount, inlined: boolean, change?: Change,
 *     totalChange?: Change}} Row
 * @typedef {Selection & {rows: Row[], rowCount: number, unsearchedRowCount?: number}} Table
 */

/**
 * `selectedFunction` is absent if the function has no samples in the selection.
 * @typedef {SymbolInfo & {weight: Amount, inlined: boolean}} Call
 * @typedef {Selection & {selectedFunction?: Row, callers: Call[], callees: Call[]}} Calls
 */

/**
 * One row of the timeline. The first lane is the sum of all threads.
 * @typedef {object} Lane
 * @property {string} name
 * @property {string} [filterValue] selects its thread; absent in the first lane
 * @property {string[]} [filterAliases] see SymbolInfo
 * @property {number[]} buckets the weight in each time bucket; precise enough only for drawing
 */

/**
 * Times are in nanoseconds.
 * @typedef {Pick<Selection, "from" | "to"> & {start: Amount, bucketWidth: Amount, lanes: Lane[]}}
 *     Timeline
 */

/** @typedef {{warnings: {isDamage: boolean, text: string}[]}} Warnings */

/**
 * `weight` is that of the samples in a matching row of the table, and `graphWeight` that of the
 * samples with a matching frame. `total` is the weight that is 100%.
 * @typedef {Selection & {weight: Amount, graphWeight: Amount}} SearchResult
 */

/**
 * The context fields that need a menu although their `hasMenu` is false: their values have no names.
 * @typedef {{fieldNames: string[]}} Menus
 */

/**
 * Maps each endpoint's name to the type of its response.
 * @typedef {object} Responses
 * @property {Capture} capture
 * @property {Menus} menus
 * @property {Warnings} warnings
 * @property {Timeline} timeline
 * @property {FlameGraph} flame
 * @property {Table} table
 * @property {Calls} calls
 * @property {SearchResult} search
 */

export {};
