// Shortens names for the labels of frames. The result equals that of the command, whose version is
// tools/cli/terminal/name_elision.c; an exported page has no server to ask.

import { escapeControlCharacters } from "page/format.js";

const ELLIPSIS = "…";
/** The nesting levels of arguments that a shortened name may retain. */
const MAX_ARGUMENT_DEPTH = 3;
/** The command never shortens a name to fewer characters. */
const MIN_COMMAND_LENGTH = 12;
/** The rest of a longer name is ignored, which bounds the cost of painting a frame. */
const MAX_NAME_LENGTH = 5000;
/** An operator, whose angle brackets and parentheses do not nest, or a bracket. */
const BRACKET_PATTERN = /operator(?:\(\)|[<>=-]*)|->|[<>()]/g;
/** What compilers append to the name of a function's clone or closure. */
const CLONE_SUFFIX_PATTERN = /( \[clone .*|(\.(part|isra|constprop|cold|llvm|lto_priv|\d+))+)$/;

/**
 * Replaces the arguments that are nested deeper than `maxDepth` with an ellipsis.
 * @param {string} name
 * @param {number} maxDepth
 */
function elideArguments(name, maxDepth) {
    let [result, depth, copiedLength] = ["", 0, 0];
    for (const { 0: token, index } of name.matchAll(BRACKET_PATTERN)) {
        if (token === ">" || token === ")") {
            if (depth && --depth === maxDepth) copiedLength = index;
        } else if (token.length === 1 && (depth || /[\w<>=)\]]/.test(name.charAt(index - 1)))) {
            // Arguments follow a name. Other brackets are part of it, as in "(*T).f".
            if (depth++ !== maxDepth) continue;
            result += name.slice(copiedLength, index + 1);
            if (!">)".includes(name.charAt(index + 1))) result += ELLIPSIS;
        }
    }
    return depth > maxDepth ? result : result + name.slice(copiedLength);
}

/**
 * Returns the start of the unqualified name, for a frame too narrow for the command's form.
 * @param {string} name with its arguments elided
 * @param {number} maxLength
 */
function truncateUnqualifiedName(name, maxLength) {
    const bareName = name.replace(CLONE_SUFFIX_PATTERN, "").replace(/<…>|\(…?\)( const)?/g, "");
    const text = bareName.includes("+0x") ? bareName : bareName.replace(/^.*(::|[./])(?=.)/, "");
    return text.length > maxLength ? text.slice(0, maxLength - 1) + ELLIPSIS : text;
}

/**
 * Escapes `name`, and elides its arguments, then its qualifiers, then its middle, until it fits.
 * @param {string} name
 * @param {number} maxLength in characters
 */
export function shortenName(name, maxLength) {
    const fullName = escapeControlCharacters(name.slice(0, MAX_NAME_LENGTH));
    let text = fullName;
    for (let depth = MAX_ARGUMENT_DEPTH; depth >= 0 && text.length > maxLength; depth--)
        text = elideArguments(fullName, depth);
    if (text.length <= maxLength) return text;
    if (maxLength < MIN_COMMAND_LENGTH) return truncateUnqualifiedName(text, maxLength);
    const suffix = text.slice(1 - maxLength).match(/^[^(]*?((?:\/|::).*)/)?.[1];
    if (suffix) return ELLIPSIS + suffix;
    const headLength = Math.floor(maxLength / 3);
    return text.slice(0, headLength) + ELLIPSIS + text.slice(headLength + 1 - maxLength);
}
