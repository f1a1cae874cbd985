// Checks that the page selects and reports the right samples. The expected counts follow from the
// comments of generate_capture.c and generate_heap_capture.c.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { appendFileSync } from "node:fs";
import { dragTimeline, waitUntilIdle } from "./browser.js";
import {
    capture,
    captureBytes,
    getFrameColor,
    getRows,
    getState,
    getText,
    heapCapture,
    isHighlightColor,
    page,
    reloadPage,
    searchFor,
    selectMenuItem,
    testAtEachWidth,
    withExportedPage,
    withServedPage,
    writeFile,
} from "./harness.js";

const getTimeWindow = async () => {
    await waitUntilIdle(page);
    const { from, to } = await getState();
    return [from, to];
};

async function isFrameHighlighted(depth, xFraction) {
    return isHighlightColor(await getFrameColor(depth, xFraction));
}

async function groupRowsBy(dimension) {
    await page.selectOption("[name=by]", dimension);
    await waitUntilIdle(page);
}

async function clickRow(text) {
    await waitUntilIdle(page);
    await page.locator("#rows tr", { hasText: text }).click();
}

testAtEachWidth("dragging past the timeline's end includes the last samples and frees", () =>
    withServedPage([heapCapture, "--live"], async () => {
        await dragTimeline(page, 0.0001, 1.01);
        assert.equal(await getText("#summary"), "1");
        await page.locator("#filters").getByText("--live").click();
        assert.equal(await getText("#summary"), "1,000");
    }),
);

testAtEachWidth("dragging past the end of a magnified timeline selects its exact end", () =>
    withServedPage([capture, "--from=1s", "--to=2.0000005s"], async () => {
        await page.click("#magnify");
        await waitUntilIdle(page);
        await dragTimeline(page, 0.5, 1.01);
        assert.equal((await getTimeWindow())[1], "2.0000005s");
    }),
);

testAtEachWidth("brackets move an open-ended or magnified window by its length", () =>
    withServedPage([capture, "--from=3s"], async () => {
        await page.keyboard.press("[");
        assert.deepEqual(await getTimeWindow(), ["2.001s", "3s"]);
        await page.click("#magnify");
        await page.keyboard.press("[");
        assert.deepEqual(await getTimeWindow(), ["1.002s", "2.001s"]);
        assert.equal((await getState())["span-from"], "1.002s");
        await page.keyboard.type("]]]");
        assert.deepEqual(await getTimeWindow(), ["3s", undefined]);
    }),
);

testAtEachWidth("brackets pressed before any response move a 100 us window once each", () =>
    withServedPage([capture], async () => {
        await page.evaluate(() => {
            history.pushState(null, "", "#from=1000ms&to=1000100us");
            dispatchEvent(new HashChangeEvent("hashchange"));
            for (const key of "]]]]]][") dispatchEvent(new KeyboardEvent("keydown", { key }));
        });
        assert.deepEqual(await getTimeWindow(), ["1.0005s", "1.0006s"]);
    }),
);

testAtEachWidth("a removed command-line filter stays removed after a reload", () =>
    withServedPage([capture, "--from=1.5s"], async () => {
        await page.locator("#filters button").click();
        await reloadPage();
        assert.equal(await getText("#summary"), "4,000");
    }),
);

testAtEachWidth(
    "a thread filter by name or ID selects its lane, and a click removes it",
    async () => {
        for (const filter of ["parser", "101"])
            await withServedPage([capture, "--thread", filter], async () => {
                assert.equal(await getText("#lane-names [aria-pressed=true]"), "parser (101)");
                await page.click("#thread summary");
                assert.match(await getText("#thread [aria-checked=true]"), /parser/);
                await page.keyboard.press("Escape");
                await page.click("#lane-names [aria-pressed=true]");
                assert.equal(await getText("#filters"), "");
            });
    },
);

testAtEachWidth("classes without names have a menu of their IDs", () =>
    withServedPage([heapCapture], async () => {
        assert.deepEqual(await page.locator("summary:visible").allTextContents(), [
            "Thread",
            "Class",
            "More",
        ]);
        await selectMenuItem("class", "class 8");
        assert.equal(await getText("#summary"), "250");
    }),
);

testAtEachWidth("a shell parses the filters in the header as their original arguments", () => {
    const patterns = ["--focus", "remember|$HOME  `x` \\(", "--ignore", "a'\tb\\\\x80\u0085"];
    const args = ["--thread", "it's main (200)", ...patterns];
    return withServedPage([heapCapture, ...args], async () => {
        const words = (await page.locator("#filters button").allInnerTexts()).join(" ");
        const output = execFileSync("bash", ["--norc", "-c", `printf '%s\\n' ${words}`], {
            env: { LC_ALL: "C.UTF-8" },
        });
        assert.deepEqual(String(output).trimEnd().split("\n").sort(), args.toSorted());
    });
});

testAtEachWidth("the search's share is that of the matching codes, lines and modules", () =>
    withServedPage([heapCapture, "--code"], async () => {
        await searchFor("^\\*shop");
        assert.equal(await getText("#search-result"), "1,000 (100.0%)");
        await groupRowsBy("line");
        await searchFor("leak.cc:9");
        assert.equal(await getText("#search-result"), "250 (25.0%)");
        assert.equal((await getRows())[0][2], "250");
        assert.deepEqual(
            [await isFrameHighlighted(2, 0.5), await isFrameHighlighted(3, 0.5)],
            [false, true],
        );
        await searchFor("leak.cc:9|stripped");
        assert.equal(await getText("#search-result"), "1,000 (100.0%)");
        await searchFor("leak.cc:9|^\\*shop");
        assert.equal(await getText("#search-result"), "frames 1,000 (100.0%), rows 250 (25.0%)");
        await groupRowsBy("module");
        await searchFor("libshop");
        assert.equal(await getText("#search-result"), "1,000 (100.0%)");
    }),
);

testAtEachWidth("the search's share excludes hidden functions, and works with a focus", () =>
    withServedPage([capture, "--hide=read", "--no-inline", "--focus=main"], async () => {
        await searchFor("read|scan");
        assert.equal(await getText("#search-result"), "0 (0.0%)");
        assert.equal(await getText("#table-note"), "No row matches the search.");
        await searchFor("read|paint");
        assert.equal(await getText("#search-result"), "1,000 (25.0%)");
    }),
);

testAtEachWidth("clicking a row by code, line or file highlights its frames", () =>
    withServedPage([capture], async () => {
        // parse, paint and scan
        const getHighlights = async () => [
            await isFrameHighlighted(2, 0.1),
            await isFrameHighlighted(2, 0.9),
            await isFrameHighlighted(3, 0.5),
        ];
        for (const [dimension, rowText, expected] of [
            ["code", "paint", [false, true, false]],
            ["line", "main.c:12", [true, false, false]],
            ["file", "scan.c", [false, false, true]],
        ]) {
            await groupRowsBy(dimension);
            await clickRow(rowText);
            assert.deepEqual(await getHighlights(), expected, dimension);
        }
        await groupRowsBy("");
        assert.deepEqual(await getHighlights(), [false, false, false]);
        assert.equal(await page.isVisible("#calls"), false);
        await page.getByRole("button", { name: "Code" }).click();
        await clickRow("inlined");
        assert.deepEqual((await getHighlights()).slice(0, 2), [true, false]);
    }),
);

testAtEachWidth(
    "clicking a module, or a function in an export by code, highlights its frames",
    async () => {
        const checkRow = (text) => async () => {
            await clickRow(text);
            assert.deepEqual(
                [await isFrameHighlighted(2, 0.5), await isFrameHighlighted(3, 0.5)],
                [false, true],
            );
        };
        await withServedPage([heapCapture], () =>
            groupRowsBy("module").then(checkRow("libshop.so")),
        );
        await withExportedPage([heapCapture, "--code"], checkRow("remember"));
    },
);

testAtEachWidth("a search in an exported page reports the rows that the file omits", () => {
    const lines = Array.from({ length: 10_002 }, (_, index) => `f${index} 2\n`);
    return withExportedPage([writeFile("wide.folded", `${lines.join("")}rare 1\n`)], async () => {
        await searchFor("rare");
        assert.match(await getText("#table-note"), /omitted from this file.*: 3\./);
    });
});

testAtEachWidth("overwriting the served file gives an error, and never partial totals", () => {
    const file = writeFile("overwritten.stz", captureBytes);
    const checkPage = async () => {
        const middle = captureBytes.length >> 1;
        writeFile("overwritten.stz", Buffer.from(captureBytes).fill(0, middle, middle + 200));
        await page.keyboard.press("b");
        assert.match(await getText("#error"), /overwritten.stz was modified/);
        writeFile("overwritten.stz", captureBytes);
        await page.keyboard.press("b");
        assert.match(await getText("#error"), /overwritten.stz was modified/);
        assert.equal(await getText("#summary"), "–");
    };
    return withServedPage([file], checkPage, 3);
});

testAtEachWidth("appending to the served file is not an error", () =>
    withServedPage([writeFile("growing.stz", captureBytes)], async () => {
        appendFileSync(writeFile("growing.stz", captureBytes), captureBytes);
        await page.keyboard.press("b");
        assert.equal(await getText("#summary"), "4,000");
    }),
);

testAtEachWidth("a truncated capture reports how many samples are intact and lost", async () => {
    const checkTruncation = (size, checkText) =>
        withServedPage(
            [writeFile("truncated.stz", captureBytes.subarray(0, size))],
            async () => checkText(await getText("#warnings")),
            3,
        );
    let indexOffset;
    await checkTruncation(-1, async (text) => {
        assert.match(text, /Intact samples: 4000. The damage cost no samples or frees/);
        assert.equal(await page.locator(".damage").count(), 0);
        indexOffset = Number(text.match(/truncated.stz is damaged at byte (\d+)/)[1]);
    });
    await checkTruncation(indexOffset, (text) =>
        assert.match(text, /Intact samples: 4000. The file does not record how many/),
    );
    await checkTruncation(indexOffset - 1, (text) =>
        assert.match(
            text,
            /Intact samples: 3500. Lost to damage: at least 500 samples and 0 frees/,
        ),
    );
});

testAtEachWidth(
    "a stripped program without self weight has a warning, and the C library has none",
    () =>
        withServedPage([heapCapture], async () =>
            assert.match(
                await getText("#warnings"),
                /^100.0% of the profile is in or under unnamed code of stripped\. .*--debug-dir[^\n]*$/,
            ),
        ),
);
