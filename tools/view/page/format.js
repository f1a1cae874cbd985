// Formats names and numbers for display.

/** @import { Amount, Change, Selection, SymbolInfo } from "page/api_types.js" */

const NANOSECONDS_PER_SECOND = 1e9;

/** @type {Record<string, [suffix: string, factor: number][]>} by base unit, largest first */
const DISPLAY_UNITS = {
    nanoseconds: [
        ["s", NANOSECONDS_PER_SECOND],
        ["ms", 1e6],
        ["µs", 1e3],
        ["ns", 1],
    ],
    bytes: [
        ["GiB", 2 ** 30],
        ["MiB", 2 ** 20],
        ["KiB", 2 ** 10],
        ["B", 1],
    ],
};

/**
 * Replaces control characters and bidirectional overrides in `text` with \xNN or \uNNNN.
 * @param {string} text
 */
export function escapeControlCharacters(text) {
    return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (character) => {
        const hexDigits = character.charCodeAt(0).toString(16);
        return hexDigits.length > 2
            ? `\\u${hexDigits.padStart(4, "0")}`
            : `\\x${hexDigits.padStart(2, "0")}`;
    });
}

/**
 * Returns the escaped name of `symbol`, with a suffix if it is ambiguous.
 * @param {SymbolInfo} symbol
 */
export function formatSymbolName(symbol) {
    return escapeControlCharacters(symbol.name) + (symbol.guessed ? " (guessed)" : "");
}

/**
 * Returns `text` as one word of a shell command.
 * @param {string} text
 */
export function quoteForShell(text) {
    if (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(text)) return text;
    if (escapeControlCharacters(text) === text) return `'${text.replaceAll("'", "'\\''")}'`;
    // In $'...', \xNN is a byte, so a character above 0x7f needs \uNNNN.
    const escapedText = escapeControlCharacters(text.replace(/['\\]/g, "\\$&"));
    return `$'${escapedText.replace(/\\(\\|x(?=[89]))/g, (match, next) => (next === "x" ? "\\u00" : match))}'`;
}

/**
 * Returns `amount` unrounded, with thousands separators.
 * @param {Amount} amount
 */
export function groupDigits(amount) {
    return amount.replace(/\d+/, (integerPart) => BigInt(integerPart).toLocaleString("en"));
}

/**
 * Returns `amount` unrounded, followed by its unit, or by its value type if it is a count.
 * @param {Amount} amount
 * @param {Selection} selection
 */
export function formatExact(amount, { value, unit }) {
    const noun = unit && unit !== "count" ? unit : value;
    const suffix = amount === "1" && noun === "samples" ? "sample" : escapeControlCharacters(noun);
    return `${groupDigits(amount)} ${suffix}`;
}

/**
 * Rounds a time or a size in the largest unit that fits. Other amounts remain exact.
 * @param {Amount} amount
 * @param {string} unit
 */
export function formatCompact(amount, unit) {
    if (!Object.hasOwn(DISPLAY_UNITS, unit)) return groupDigits(amount);
    const number = Number(amount);
    const displayUnit = DISPLAY_UNITS[unit].find(([, factor]) => Math.abs(number) >= factor);
    if (!displayUnit) return groupDigits(amount);
    const [suffix, factor] = displayUnit;
    const scaled = number / factor;
    const text = factor > 1 && Math.abs(scaled) < 100 ? scaled.toPrecision(3) : scaled.toFixed();
    return `${text} ${suffix}`;
}

/**
 * Returns "COMPACT (EXACT)", or only the exact form if the compact one has the same digits.
 * @param {Amount} amount
 * @param {Selection} selection
 */
export function formatCompactAndExact(amount, selection) {
    const compact = formatCompact(amount, selection.unit);
    const exact = formatExact(amount, selection);
    return compact === groupDigits(amount) ? exact : `${compact} (${exact})`;
}

/**
 * Returns the weight that is 100% in `selection`.
 * @param {Selection} selection
 */
export function getReferenceTotal({ referenceTotal, total }) {
    return referenceTotal ?? total;
}

/**
 * Returns `amount` as a percentage of `total`, or 0.0% if `total` is 0.
 * @param {Amount} amount
 * @param {Amount} total
 */
export function formatPercent(amount, total) {
    return `${(Number(total) ? (100 * Number(amount)) / Number(total) : 0).toFixed(1)}%`;
}

/**
 * Returns the signed change: in percentage points if `selection` compares shares, and otherwise in
 * its unit and in percent of the base's total.
 * @param {Change} change
 * @param {Selection} selection
 */
export function formatChange({ points, amount, percent }, { comparison, unit }) {
    if (comparison?.kind === "shares")
        return `${points < 0 ? "−" : "+"}${Math.abs(points).toFixed(2)}`;
    const sign = amount < 0 ? "−" : "+";
    const text = sign + formatCompact(String(Math.abs(amount)), unit);
    return percent === null ? text : `${text} (${sign}${Math.abs(percent).toFixed(1)}%)`;
}

/**
 * Returns a time in the syntax of --from and --to.
 * @param {number} nanoseconds
 * @param {number} resolution the smallest difference to preserve, in nanoseconds
 */
export function formatSeconds(nanoseconds, resolution) {
    const decimals = Math.ceil(Math.log10(NANOSECONDS_PER_SECOND / Math.max(resolution, 1)));
    return `${(nanoseconds / NANOSECONDS_PER_SECOND).toFixed(Math.max(decimals, 0))}s`;
}
