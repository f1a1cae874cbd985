// The colors of frames, in the OKLCH color space. Functions from the same directory or module have
// the same hue. In a comparison, red is an increase and blue is a decrease.

import { isIncrease } from "page/comparison.js";
import { getThemeVariable } from "page/dom.js";

/** @import { Change, SymbolInfo } from "page/api_types.js" */

/** In degrees. None is close to HIGHLIGHT_HUE. */
const GROUP_HUES = [55, 245, 170, 285, 20, 205, 95, 140];
const INCREASE_HUE = 25;
const DECREASE_HUE = 250;
const HIGHLIGHT_HUE = 325;
const DEFAULT_CHROMA = 0.08;
const HIGHLIGHT_CHROMA = 0.17;
const CHANGE_CHROMA = 0.11;
const GRAY_CHROMA = 0.012;
/** A change of at least this many percent or percentage points has the most saturated color. */
const SATURATION_POINTS = 10;

/** @type {Map<string, number>} */
const huesByGroup = new Map();

/**
 * Hues are assigned round-robin, so that the first groups to be drawn differ, and never change.
 * @param {string} group a directory, a module or the first word of a name
 */
function getGroupHue(group) {
    const hue = huesByGroup.get(group) ?? GROUP_HUES[huesByGroup.size % GROUP_HUES.length];
    huesByGroup.set(group, hue);
    return hue;
}

/** @param {string} text */
function hashString(text) {
    let hash = 0;
    for (const character of text) hash = (Math.imul(hash, 31) + character.charCodeAt(0)) >>> 0;
    return hash;
}

/** The colors of the theme that is active when the palette is constructed. */
export class Palette {
    lightness = Number(getThemeVariable("frame-lightness"));
    /** The change in lightness that moves a color one step toward the background. */
    fadeStep = Number(getThemeVariable("frame-fade"));
    textColor = getThemeVariable("frame-text");
    omittedColor = getThemeVariable("omitted");
    outlineColor = getThemeVariable("text");
    highlightColor = this.createColor(-1, HIGHLIGHT_CHROMA, HIGHLIGHT_HUE);
    neutralColor = this.createColor(1, GRAY_CHROMA, DECREASE_HUE);

    /**
     * Returns a CSS color.
     * @param {number} fadeSteps steps toward the background; negative for more contrast
     * @param {number} chroma
     * @param {number} hue
     */
    createColor(fadeSteps, chroma, hue) {
        return `oklch(${this.lightness + fadeSteps * this.fadeStep} ${chroma} ${hue})`;
    }

    /**
     * @param {SymbolInfo} symbol
     * @param {boolean} inlined
     */
    getSymbolColor({ kind, name, location }, inlined) {
        if (kind === "omitted") return this.omittedColor;
        if (kind === "tag" || kind === "unnamed") return this.neutralColor;
        const hue = getGroupHue(
            location.replace(/\/[^/]*:\d+$/, "") || name.replace(/[\W_].*/s, ""),
        );
        // A small variation in lightness distinguishes adjacent frames of the same group.
        const fadeSteps = ((hashString(name) % 5) - 2) / 8;
        if (inlined) return this.createColor(fadeSteps + 1, DEFAULT_CHROMA / 2, hue);
        return this.createColor(fadeSteps, DEFAULT_CHROMA, hue);
    }

    /** @param {number} netFraction a frame's weight divided by its absolute weight, from -1 to 1 */
    getSignedColor(netFraction) {
        const intensity = Math.abs(netFraction);
        const hue = netFraction > 0 ? INCREASE_HUE : DECREASE_HUE;
        return this.createColor(1 - intensity, GRAY_CHROMA + intensity * CHANGE_CHROMA, hue);
    }

    /** @param {Change} change */
    getChangeColor(change) {
        if (!change.significant) return this.neutralColor;
        const magnitude = Math.abs(change.percent ?? Infinity);
        const intensity = Math.sqrt(Math.min(magnitude / SATURATION_POINTS, 1));
        const chroma = GRAY_CHROMA + intensity * CHANGE_CHROMA;
        return this.createColor(
            1 - 1.6 * intensity,
            chroma,
            isIncrease(change) ? INCREASE_HUE : DECREASE_HUE,
        );
    }
}
