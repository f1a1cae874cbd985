// DOM helpers. The page is built from elements and text nodes, never from markup, so a name in a
// capture cannot inject HTML.

/**
 * Returns the element with the ID `id`. Throws unless it exists and is an instance of `type`.
 * @template {HTMLElement} Type
 * @param {string} id
 * @param {new () => Type} type
 * @returns {Type}
 */
export function getElement(id, type) {
    const element = document.getElementById(id);
    if (element instanceof type) return element;
    throw new Error(`the page has no ${type.name} #${id}`);
}

/**
 * Creates an element, assigns `properties` to it, and appends `children`. Strings become text.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function createElement(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
}

/**
 * Clears `canvas` and resizes it to `width` by `height` CSS pixels at the resolution of the device.
 * Returns a context whose unit is the CSS pixel.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function resetCanvas(canvas, width, height) {
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.scale(devicePixelRatio, devicePixelRatio);
    context.textBaseline = "middle";
    return context;
}

/**
 * Returns the value of the CSS custom property --`name` in the current theme.
 * @param {string} name
 */
export function getThemeVariable(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/**
 * Calls `callback` whenever the size of `element` or the theme changes.
 * @param {HTMLElement} element
 * @param {() => void} callback
 */
export function observeSizeAndTheme(element, callback) {
    new ResizeObserver(callback).observe(element);
    new MutationObserver(callback).observe(document.documentElement, { attributes: true });
}
