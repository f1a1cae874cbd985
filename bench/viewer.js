// Times the viewer, including rendering in Chromium, and `pprof -http` on the same profile.
// usage: node bench/viewer.js CAPTURE.stz [PPROF PROFILE]
// Run `npm ci` first. Without PPROF, only the viewer is timed.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { dragTimeline, launchBrowser, startServer, waitUntilIdle } from "../tests/view/browser.js";

/** @import { Page } from "playwright-core" */
/** @typedef {{startup: number, redraw: number}} Times in milliseconds */

const RUN_COUNT = Number(process.env.RUNS ?? 5);
const POLL_INTERVAL_MS = 10;
const [capture, pprof, profile] = process.argv.slice(2);

/** @param {number[]} numbers */
function computeMedian(numbers) {
    return numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
}

/** Runs in the page: records when the pointer was last released and a flame graph last painted. */
function installTimingProbes() {
    addEventListener("pointerup", () => (globalThis.releaseTime = Date.now()), { capture: true });
    const recordPaintTime = () => (globalThis.paintTime = Date.now());
    const observer = new MutationObserver(() =>
        requestAnimationFrame(() => setTimeout(recordPaintTime)),
    );
    addEventListener("DOMContentLoaded", () =>
        observer.observe(document.getElementById("summary"), { childList: true }),
    );
}

/**
 * @param {Page} page
 * @returns {Promise<{paintTime: number, releaseTime: number}>}
 */
async function getProbeTimes(page) {
    await waitUntilIdle(page);
    return page.evaluate(async () => {
        await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
        return { paintTime: globalThis.paintTime, releaseTime: globalThis.releaseTime };
    });
}

/**
 * Times the first flame graph from the start of the server, and the next from the end of a drag.
 * @param {Page} page
 * @returns {Promise<Times>}
 */
async function timeViewer(page) {
    await page.goto("about:blank");
    const startTime = Date.now();
    const { url, stop } = await startServer(capture);
    try {
        await page.goto(url);
        const startup = (await getProbeTimes(page)).paintTime - startTime;
        await dragTimeline(page, 0.05, 0.95);
        const { paintTime, releaseTime } = await getProbeTimes(page);
        return { startup, redraw: paintTime - releaseTime };
    } finally {
        await stop();
    }
}

async function findFreePort() {
    const server = createServer().listen(0, "127.0.0.1");
    await once(server, "listening");
    const { port } = server.address();
    await once(server.close(), "close");
    return port;
}

/**
 * Times pprof's first flame graph response from its start, and a second one. Neither is rendered.
 * @returns {Promise<Times>}
 */
async function timePprof() {
    const address = `127.0.0.1:${await findFreePort()}`;
    const startTime = Date.now();
    const args = [`-http=${address}`, "-no_browser", "-symbolize=none", profile];
    const server = spawn(pprof, args, { stdio: "ignore" });
    const fetchFlameGraph = () => fetch(`http://${address}/ui/flamegraph`);
    try {
        let response;
        while (!(response = await fetchFlameGraph().catch(() => undefined))) {
            if (server.exitCode !== null)
                throw new Error("pprof exited before it served a request");
            await sleep(POLL_INTERVAL_MS);
        }
        if (!response.ok) throw new Error(`pprof returned HTTP status ${response.status}`);
        await response.arrayBuffer();
        const responseTime = Date.now();
        await (await fetchFlameGraph()).arrayBuffer();
        return { startup: responseTime - startTime, redraw: Date.now() - responseTime };
    } finally {
        server.kill();
    }
}

const browser = await launchBrowser();
/** @type {Times[][]} */
const [viewerRuns, pprofRuns] = [[], []];
try {
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    await page.addInitScript(installTimingProbes);
    for (let run = 0; run < RUN_COUNT; run++) {
        viewerRuns.push(await timeViewer(page));
        if (pprof) pprofRuns.push(await timePprof());
    }
} finally {
    await browser.close();
}

for (const [key, title] of [
    ["startup", "start to first flame graph"],
    ["redraw", "redraw after selecting 90% of the timeline"],
]) {
    const [viewerMs, pprofMs] = [viewerRuns, pprofRuns].map((runs) =>
        computeMedian(runs.map((times) => times[key])),
    );
    const comparison = pprof ? `, pprof ${pprofMs} ms, ${(pprofMs / viewerMs).toFixed(1)}x` : "";
    console.log(`${title}: ${viewerMs} ms${comparison}`);
}
