// The fixtures and helpers of the browser tests. Importing it launches the browser, whose one page
// all tests of the file share.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, test } from "node:test";
import { COMMAND, launchBrowser, startServer, waitUntilIdle } from "./browser.js";

export const ROW_HEIGHT = 19;
const TIMEOUT_MS = 120_000;
const VIEWPORT_WIDTHS = [800, 1280];
const VIEWPORT_HEIGHT = 800;
const temporaryDirectory = mkdtempSync(`${tmpdir()}/sampletrie-`);
export const captureBytes = execFileSync(process.env.GENERATE_CAPTURE);
export const capture = writeFile("app.stz", captureBytes);
export const heapCapture = writeFile("heap.stz", execFileSync(process.env.GENERATE_HEAP_CAPTURE));
const browser = await launchBrowser();
export const page = await browser.newPage();
const pageErrors = [];
const requestedUrls = [];
page.setDefaultTimeout(TIMEOUT_MS);
page.on("pageerror", (error) => pageErrors.push(error));
page.on("console", (line) => /Content.Security|Trusted/.test(line.text()) && pageErrors.push(line));
page.on("request", (request) => requestedUrls.push(request.url()));
after(async () => {
    await browser.close();
    rmSync(temporaryDirectory, { recursive: true });
});

/** Defines one test of `body` for each viewport width. */
export function testAtEachWidth(name, body) {
    for (const width of VIEWPORT_WIDTHS)
        test(`${name} (${width} px)`, { timeout: TIMEOUT_MS }, async () => {
            await resizeViewport(width);
            await body();
        });
}

export function resizeViewport(width) {
    return page.setViewportSize({ width, height: VIEWPORT_HEIGHT });
}

export function writeFile(name, content) {
    writeFileSync(`${temporaryDirectory}/${name}`, content);
    return `${temporaryDirectory}/${name}`;
}

/** Opens `url`, runs `body`, and asserts that there were no errors and no external requests. */
async function withPage(url, body) {
    pageErrors.length = requestedUrls.length = 0;
    await page.goto(url);
    await waitUntilIdle(page);
    await body();
    await waitUntilIdle(page);
    assert.deepEqual(pageErrors, []);
    const externalUrls = requestedUrls.filter(
        (requestedUrl) => !requestedUrl.startsWith(url) && !requestedUrl.startsWith("data:"),
    );
    assert.deepEqual(externalUrls, []);
}

export async function withServedPage(args, body, expectedExitStatus = 0) {
    const { url, stop } = await startServer(...args);
    await withPage(url, body).finally(stop);
    assert.equal(await stop(), expectedExitStatus);
}

export async function withExportedPage(args, body) {
    // Each export has its own URL, so that opening it always loads a new document.
    const path = `${mkdtempSync(`${temporaryDirectory}/export-`)}/page.html`;
    execFileSync(COMMAND, ["export", ...args, "-o", path]);
    await withPage(`file://${path}`, body);
}

export const getState = () =>
    page.evaluate(() => Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
export const getText = async (selector) => (
    await waitUntilIdle(page),
    page.locator(selector).innerText()
);

/** Returns each row as an array of its name and its amounts. */
export async function getRows(table = "#rows") {
    await waitUntilIdle(page);
    return page
        .locator(`${table} tr`)
        .evaluateAll((rows) =>
            rows.map((row) => [
                row.querySelector(".name span").textContent,
                ...[...row.querySelectorAll(".amount")].map((cell) =>
                    cell.textContent.replaceAll(",", ""),
                ),
            ]),
        );
}

/** Returns the rows of `sampletrie top`, in the format of getRows. */
export function getTopRows(...args) {
    const report = JSON.parse(execFileSync(COMMAND, ["top", "--json", "--limit=0", ...args]));
    return report.rows.map(({ name, self, total }) => [name, String(self), String(total)]);
}

/** Returns the viewport coordinates of the flame graph at row `depth` and `xFraction` (0 to 1). */
export async function getFramePoint(depth, xFraction) {
    await waitUntilIdle(page);
    const { x, y, width } = await page.locator("#flame-canvas").boundingBox();
    return [x + xFraction * width, y + (depth + 0.5) * ROW_HEIGHT];
}

/** Moves the mouse over a frame, and returns its tooltip as one line. */
export async function hoverFrame(depth, xFraction) {
    const [x, y] = await getFramePoint(depth, xFraction);
    // Firefox dispatches no event if the pointer is already at the target.
    await page.mouse.move(x - 1, y);
    await page.mouse.move(x, y);
    return (await getText("#tooltip")).replace(/\s+/g, " ").trim();
}

/** Returns the RGBA color of a frame. */
export async function getFrameColor(depth, xFraction) {
    await waitUntilIdle(page);
    return page
        .locator("#flame-canvas")
        .evaluate(
            (canvas, [x, y]) => [
                ...canvas.getContext("2d").getImageData(x * canvas.width, y, 1, 1).data,
            ],
            [xFraction, depth * ROW_HEIGHT + 1],
        );
}

export const isHighlightColor = ([red, green, blue]) => red > green + 40 && blue > green + 40;

export async function selectMenuItem(filter, name) {
    await page.click(`#${filter} summary`);
    await page.locator(`#${filter} tr`, { hasText: name }).click();
    await page.keyboard.press("Escape");
}

export async function reloadPage() {
    await page.reload();
    await waitUntilIdle(page);
}

export async function navigateBack() {
    await page.evaluate(
        () => new Promise((resolve) => ((onhashchange = () => resolve()), history.back())),
    );
}

/** Replaces the search pattern, and leaves the focus in its field. */
export async function searchFor(pattern) {
    await page.fill("#search", pattern);
    await waitUntilIdle(page);
}
