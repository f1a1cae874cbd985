// Starts the browser and the server, and operates the page. The tests and the benchmark share it.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { chromium, firefox } from "playwright-core";

const BUILD_DIRECTORY =
    process.env.SAMPLETRIE_BUILD ?? new URL("../../build", import.meta.url).pathname;
export const COMMAND = `${BUILD_DIRECTORY}/sampletrie`;

/** @param {string} name of a program on the PATH, or its path */
function findProgram(name) {
    return String(execFileSync("sh", ["-c", 'command -v "$0"', name])).trim();
}

/** Launches Chromium, or Firefox if SAMPLETRIE_BROWSER is "firefox". Neither resolves host names. */
export function launchBrowser() {
    if (process.env.SAMPLETRIE_BROWSER === "firefox") {
        // This channel drives an unpatched Firefox, over WebDriver BiDi. package.json pins
        // playwright-core, as 1.65.2 sends emulation.setMediaFeaturesOverride, which ESR lacks.
        const executablePath = findProgram(process.env.FIREFOX || "firefox-esr");
        const firefoxUserPrefs = { "network.dns.disabled": true, "network.proxy.type": 0 };
        return firefox.launch({ channel: "moz-firefox", executablePath, firefoxUserPrefs });
    }
    const args = [
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ];
    return chromium.launch({
        executablePath: findProgram(process.env.CHROMIUM || "chromium"),
        args,
    });
}

/**
 * @param {string[]} args the arguments of `sampletrie serve`
 * @returns {Promise<{url: string, stop: () => Promise<number>}>} `stop` returns the exit status
 */
export async function startServer(...args) {
    const server = spawn(COMMAND, ["serve", ...args], { stdio: ["ignore", "pipe", "inherit"] });
    const exit = once(server, "exit");
    const stop = async () => (server.kill(), (await exit)[0]);
    for await (const url of createInterface(server.stdout)) return { url, stop };
    throw new Error("sampletrie serve printed no URL");
}

/**
 * Waits until every panel has rendered the current state.
 * @param {import("playwright-core").Page} page
 */
export async function waitUntilIdle(page) {
    // An observer reacts at once, whereas a locator polls.
    await page.evaluate(
        () =>
            new Promise((resolve) => {
                const checkBody = () => document.body.ariaBusy === "false" && resolve();
                new MutationObserver(checkBody).observe(document.body, { attributes: true });
                checkBody();
            }),
    );
}

/**
 * Drags the mouse across the timeline.
 * @param {import("playwright-core").Page} page
 * @param {number} from a fraction of the timeline's width
 * @param {number} to
 */
export async function dragTimeline(page, from, to) {
    const { x, y, width } = await page.locator("#track").boundingBox();
    await page.mouse.move(x + from * width, y + 30);
    await page.mouse.down();
    await page.mouse.move(x + to * width, y + 30);
    await page.mouse.up();
}
