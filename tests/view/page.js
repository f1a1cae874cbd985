// Operates the page in a browser, and compares what it displays with the output of the command and
// with the sample counts that generate_capture.c writes.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { COMMAND, dragTimeline, waitUntilIdle } from "./browser.js";
import {
    ROW_HEIGHT,
    capture,
    getFrameColor,
    getFramePoint,
    getRows,
    getState,
    getText,
    getTopRows,
    hoverFrame,
    isHighlightColor,
    navigateBack,
    page,
    reloadPage,
    selectMenuItem,
    testAtEachWidth,
    withExportedPage,
    withServedPage,
    writeFile,
} from "./harness.js";

async function checkZoomAndSearch() {
    assert.match(await hoverFrame(3, 0.9), /^read .* Total 25.0% 1,000 samples/);
    await page.mouse.click(...(await getFramePoint(2, 0.1)));
    assert.match(
        await hoverFrame(3, 0.9),
        /^scan inlined · src\/scan.c:30 Total 37.5% 1,500 samples/,
    );
    await page.keyboard.press("/");
    await page.keyboard.type("^re|paint");
    assert.deepEqual(
        (await getRows()).map(([name]) => name),
        ["read", "paint"],
    );
    assert.deepEqual(
        [await getFrameColor(3, 0.1), await getFrameColor(3, 0.9)].map(isHighlightColor),
        [true, false],
    );
}

testAtEachWidth(
    "time window, class and thread filters select the same samples as the command",
    () =>
        withServedPage([capture], async () => {
            assert.deepEqual(await getRows(), getTopRows(capture));
            await dragTimeline(page, 0.75, 0.25);
            const { from, to } = await getState();
            assert.ok(Math.abs(parseFloat(from) - 1) < 0.02 && Math.abs(parseFloat(to) - 3) < 0.02);
            const windowArgs = [capture, "--from", from, "--to", to];
            assert.deepEqual(await getRows(), getTopRows(...windowArgs));
            await selectMenuItem("class", "Token");
            assert.deepEqual(await getRows(), getTopRows(...windowArgs, "--class", "Token"));

            await reloadPage();
            assert.deepEqual(await getRows(), getTopRows(...windowArgs, "--class", "Token"));
            await page.getByText("--class Token").click();
            await dragTimeline(page, 0.5, 0.5);
            await selectMenuItem("class", "Tree");
            assert.equal(await getText("#summary"), "500");
            await page.locator("#filters button").click();
            await page.locator("#lane-names").getByText("<b>painter").click();
            assert.equal(await getText("#summary"), "1,000");
        }),
);

testAtEachWidth("dragging on a magnified timeline selects a narrower window", () =>
    withServedPage([capture, "--from=1s", "--to=2s"], async () => {
        await page.click("#magnify");
        await waitUntilIdle(page);
        await dragTimeline(page, 0.25, 0.5);
        const { from, to } = await getState();
        assert.deepEqual(
            [from, to].map((time) => parseFloat(time).toFixed(2)),
            ["1.25", "1.50"],
        );
        assert.deepEqual(await getRows(), getTopRows(capture, "--from", from, "--to", to));
    }),
);

testAtEachWidth("zoom and search update the page, and the back button reverts them", () =>
    withServedPage([capture], async () => {
        await checkZoomAndSearch();
        assert.equal(await getText("#search-result"), "2,500 (62.5%)");
        await page.keyboard.type("(");
        assert.match(await getText("#error"), /search/);
        await navigateBack();
        assert.match(await hoverFrame(2, 0.9), /^parse/);
        await navigateBack();
        assert.match(await hoverFrame(2, 0.9), /^paint/);
        assert.equal(await getText("#error"), "");
    }),
);

testAtEachWidth(
    "clicking a table heading sorts, and clicking a row shows callers and callees",
    () =>
        withServedPage([capture], async () => {
            await page.getByRole("button", { name: "Total" }).click();
            assert.deepEqual(
                (await getRows()).map(([name]) => name),
                ["main", "parse", "read", "scan", "paint"],
            );
            await page.locator("#rows").getByText("read").click();
            assert.deepEqual((await getRows("#callers")).flat(), [
                "parse",
                "1500",
                "paint",
                "1000",
            ]);
            await page.locator("#callers").getByText("parse").click();
            assert.deepEqual((await getRows("#callees")).flat(), ["read", "1500", "scan", "1500"]);
        }),
);

testAtEachWidth("keyboard shortcuts change the zoom, trie, time window and theme", () =>
    withServedPage([capture], async () => {
        for (const key of ["g", "ArrowDown", "ArrowDown", "ArrowRight", "Enter"])
            await page.keyboard.press(key);
        assert.match(await hoverFrame(2, 0.1), /^paint/);
        await page.keyboard.press("b");
        assert.match(await hoverFrame(1, 0.9), /^scan .* 1,500 samples/);
        await page.keyboard.press("c");
        assert.match(await hoverFrame(1, 0.9), /^parse .* 1,500 samples/);
        await page.keyboard.type("]]");
        assert.equal(await getText("#summary"), "401");
        const lightColor = await getFrameColor(1, 0.5);
        await page.keyboard.press("d");
        assert.ok((await getFrameColor(1, 0.5))[1] < lightColor[1] - 50);
    }),
);

testAtEachWidth("command-line filters become the initial state", () =>
    withServedPage([capture, "--from=2s", "--thread=parser"], async () => {
        assert.equal(await getText("#summary"), "1,500");
    }),
);

testAtEachWidth("an exported page zooms and searches without a server", () =>
    withExportedPage([capture], checkZoomAndSearch),
);

testAtEachWidth("an exported page displays its filters and trie direction", () =>
    withExportedPage([capture, "--bottom-up", "--class=Token"], async () => {
        assert.deepEqual(await getRows(), getTopRows(capture, "--class=Token"));
        assert.equal(await getText("#filters"), "--class Token");
        assert.equal(await getText(".button-group >> nth=0"), "Bottom-up");
    }),
);

testAtEachWidth("markup in names is displayed as text, and large weights are exact", async () => {
    const names = [
        "</script><script>x()</script>",
        "<!--<script>",
        "<lambda>",
        'a"b&c',
        "a\x01b",
        "\xff",
    ];
    const lines = [
        ...names.map((name) => `${name} 1`),
        "big 9007199254740993",
        "f 16777216",
        "f;g 1",
    ];
    const file = writeFile("special_names.folded", Buffer.from(lines.join("\n"), "latin1"));
    async function checkPage() {
        const totalsByName = new Map((await getRows()).map(([name, , total]) => [name, total]));
        for (const name of [...names.slice(0, 4), "a\\x01b"])
            assert.equal(totalsByName.get(name), "1", name);
        assert.match([...totalsByName.keys()].join(), /\ufffd/);
        assert.deepEqual(
            [totalsByName.get("big"), totalsByName.get("f")],
            ["9007199254740993", "16777217"],
        );
        assert.equal(await getText("#summary"), "9,007,199,271,518,216");
        assert.match(await hoverFrame(1, 0.5), /9,007,199,254,740,993 samples/);
    }
    await withServedPage([file], checkPage);
    await withExportedPage([file], checkPage);
});

testAtEachWidth("the leaf of a 5,000-frame stack can be scrolled to and zoomed to", () => {
    const stack = Array.from({ length: 4999 }, (_, depth) => `f${depth % 7}`).join(";");
    return withServedPage(
        [writeFile("deep.folded", `${stack};left 3\n${stack};right 1\n`)],
        async () => {
            await page
                .locator("#flame")
                .evaluate((container) => container.scrollTo(0, container.scrollHeight));
            const { height } = await page.locator("#flame").boundingBox();
            const lastRow = height / ROW_HEIGHT - 1;
            assert.match(await hoverFrame(lastRow, 0.1), /^left/);
            await page.mouse.click(...(await getFramePoint(lastRow, 0.9)));
            assert.match(await hoverFrame(lastRow, 0.1), /^right Total 25.0%/);
        },
    );
});

testAtEachWidth(
    "a comparison of shares shows increases in red, decreases in blue and noise in gray",
    async () => {
        const base = writeFile("old.folded", "main;same 5000\nmain;grew 2000\nmain;gone 3000\n");
        const file = writeFile("new.folded", "main;same 10010\nmain;grew 9990\n");
        async function checkPage() {
            assert.deepEqual((await getRows()).slice(0, 2).flat(), [
                "gone",
                "−30.00",
                "−30.00",
                "0",
                "0",
                "grew",
                "+29.95",
                "+29.95",
                "9990",
                "9990",
            ]);
            assert.match(
                await hoverFrame(2, 0.95),
                /^gone .* base 30.0% 3,000 samples Change −30.00/,
            );
            assert.match(await hoverFrame(2, 0.25), /^same .* within noise/);
            const colors = [
                await getFrameColor(2, 0.25),
                await getFrameColor(2, 0.7),
                await getFrameColor(2, 0.95),
            ];
            assert.deepEqual(
                colors.map(([red, , blue]) => Math.sign(Math.trunc((red - blue) / 40)) || 0),
                [0, 1, -1],
            );
        }
        await withServedPage([file, "--base", base, "--normalize"], checkPage);
        await withExportedPage([file, "--base", base, "--normalize"], checkPage);
    },
);

testAtEachWidth(
    "a comparison shows both totals, and the changes in the order of the command",
    async () => {
        const base = writeFile("old.folded", "main;load;hash 701\nmain;save;hash 99\n");
        const file = writeFile("new.folded", "main;load;hash 741\nmain;save;hash 799\n");
        const report = JSON.parse(execFileSync(COMMAND, ["diff", "--json", base, file]));
        async function checkPage() {
            const rows = await getRows();
            assert.deepEqual(rows[0], ["save", "", "+700 (+87.5%)", "0", "799"]);
            assert.deepEqual(
                rows.map(([name]) => name),
                report.rows.map(({ name }) => name),
            );
            assert.equal(
                await getText("#comparison"),
                "Base 800, new 1,540: +740 (+92.5%). Comparing absolute amounts. " +
                    `The smallest detectable change is ${report.resolution.toFixed(1)}% of the base.`,
            );
            assert.match(await hoverFrame(2, 0.1), /^load .* \+40 \(\+5.0%\) within noise/);
            assert.equal(await page.locator("option[value=line]").getAttribute("hidden"), "");
        }
        await withServedPage([file, "--base", base], checkPage);
        await withExportedPage([file, "--base", base], checkPage);
    },
);

testAtEachWidth(
    "frames with negative weights have their absolute width and the color of their sign",
    async () => {
        const file = writeFile("signed.folded", "main;shrink -50\nmain;grow 30\nmain;other 20\n");
        async function checkPage() {
            assert.equal(await getText("#summary"), "0 net; 100% is 100");
            assert.match(await getText(".legend:visible"), /^negative/);
            assert.deepEqual((await getRows())[0], ["shrink", "-50", "-50"]);
            assert.equal(await getText("#rows tr:first-child .percent >> nth=0"), "-50.0%");
            const colors = [
                await getFrameColor(1, 0.9),
                await getFrameColor(2, 0.48),
                await getFrameColor(2, 0.52),
                await getFrameColor(2, 0.98),
            ];
            assert.deepEqual(
                colors.map(([red, , blue]) => Math.sign(Math.trunc((red - blue) / 40)) || 0),
                [0, -1, 1, 1],
            );
        }
        await withServedPage([file], checkPage);
        await withExportedPage([file], checkPage);
    },
);

testAtEachWidth(
    "a long list of callees counts the remaining ones and shows them on a click",
    () => {
        const lines = Array.from({ length: 1003 }, (_, index) => `main;f${index} 1\n`);
        return withServedPage([writeFile("wide.folded", `main 5\n${lines.join("")}`)], async () => {
            await page.locator("#rows tr").first().click();
            await page.locator("#callees").getByText("3 more").click();
            assert.equal((await getRows("#callees")).length, 1003);
        });
    },
);
