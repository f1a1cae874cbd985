// Checks the page's layout, scrolling, keyboard focus, history and recovery from errors.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { COMMAND, dragTimeline, waitUntilIdle } from "./browser.js";
import {
    ROW_HEIGHT,
    capture,
    getFrameColor,
    getState,
    getText,
    heapCapture,
    hoverFrame,
    isHighlightColor,
    navigateBack,
    page,
    resizeViewport,
    searchFor,
    testAtEachWidth,
    withServedPage,
    writeFile,
} from "./harness.js";

const PHONE_WIDTH = 375;

/** Has a stack of 80 frames. The needles are at depths 81 and 2, in 1% and 0.1%. */
const deepProfile = (() => {
    const stack = Array.from({ length: 80 }, (_, depth) => `f${depth}`).join(";");
    const lines = [`${stack};wide 9890`, `${stack};needle1;child 100`, "f0;needle2 10"];
    return writeFile("deep.folded", lines.join("\n"));
})();

async function getScrollTop(selector) {
    await waitUntilIdle(page);
    return page.locator(selector).evaluate((element) => element.scrollTop);
}

function scrollToEnd(selector) {
    return page.locator(selector).evaluate((element) => element.scrollTo(0, element.scrollHeight));
}

/** Asserts that the element is within the viewport horizontally, and at least `minWidth` wide. */
async function assertInViewport(selector, minWidth) {
    const { x, width } = await page.locator(selector).first().boundingBox();
    assert.ok(
        x >= 0 && x + width <= page.viewportSize().width && width >= minWidth,
        `${selector} has x ${x} and width ${width}`,
    );
}

function waitForTooltip(pattern) {
    return page.locator("#tooltip strong", { hasText: pattern }).waitFor();
}

const getFocusedName = async () => getText("tr:focus .name span");

testAtEachWidth("menus stay in the viewport with long filters, and only one is open", () =>
    withServedPage([capture, `--ignore=${"long".repeat(60)}`], async () => {
        await page.locator("#thread summary").press("Enter");
        await page.locator("#class summary").press("Enter");
        assert.equal(await page.locator("details[open]").count(), 1);
        await assertInViewport("#class .menu", 300);
        await page.locator("#class tr", { hasText: "Token" }).click();
        await assertInViewport("#class .menu", 300);
        await assertInViewport("#filters button", 50);
        await resizeViewport(PHONE_WIDTH);
        await assertInViewport("#class .menu", 300);
        await assertInViewport("#rows .name", 120);
    }),
);

testAtEachWidth("changing the trie or the sort order scrolls to the top", () =>
    withServedPage([deepProfile], async () => {
        await searchFor("wide");
        assert.ok((await getScrollTop("#flame")) > 0);
        await page.getByRole("button", { name: "Bottom-up" }).click();
        assert.equal(await getScrollTop("#flame"), 0);
        await searchFor("");
        await scrollToEnd("#table");
        await page.getByRole("button", { name: "Total" }).click();
        assert.equal(await getScrollTop("#table"), 0);
    }),
);

testAtEachWidth("Enter and the arrow keys move between narrow matches", () =>
    withServedPage([deepProfile], async () => {
        await searchFor("needle");
        assert.equal(await getText("#match-position"), "1/2");
        assert.ok(
            isHighlightColor(
                await getFrameColor(81 - (await getScrollTop("#flame")) / ROW_HEIGHT, 0.994),
            ),
        );
        await page.keyboard.press("Enter");
        await waitForTooltip("needle2");
        assert.equal(await getScrollTop("#flame"), 0);
        assert.ok(isHighlightColor(await getFrameColor(2, 0.9985)));
        for (const [key, name] of [
            ["ArrowDown", "needle1"],
            ["ArrowUp", "needle2"],
            ["Shift+Enter", "needle1"],
        ]) {
            await page.keyboard.press(key);
            await waitForTooltip(name);
        }
        await searchFor("needle1");
        await page.locator("#flame").press("ArrowDown");
        await waitForTooltip("child");
    }),
);

testAtEachWidth("the back button reverts a search without the preceding drag", () =>
    withServedPage([capture], async () => {
        await dragTimeline(page, 0.25, 0.75);
        const stateAfterDrag = await getState();
        await page.keyboard.type("/read");
        await navigateBack();
        assert.deepEqual(await getState(), stateAfterDrag);
    }),
);

testAtEachWidth("an invalid pattern clears the figures, and a failed request is repeated", () =>
    withServedPage([capture], async () => {
        await searchFor("read");
        await searchFor("read(");
        assert.deepEqual([await getText("#search-result"), await getText("#summary")], ["", "–"]);
        await page.evaluate(() => {
            globalThis.originalFetch = fetch;
            globalThis.fetch = () => Promise.reject(new TypeError("simulated network error"));
        });
        await searchFor("paint");
        assert.match(await getText("#error"), /not responding/);
        await page.evaluate(() => void (globalThis.fetch = globalThis.originalFetch));
        await page.locator("#error").waitFor({ state: "hidden" });
        assert.equal(await getText("#search-result"), "1,000 (25.0%)");
    }),
);

testAtEachWidth("rows by line show their file and line after a long name", () =>
    withServedPage([heapCapture], async () => {
        await page.selectOption("[name=by]", "line");
        for (const [index, location] of ["leak.cc:8", "leak.cc:9"].entries()) {
            const selector = `#rows small >> nth=${index}`;
            assert.equal(await getText(selector), location);
            await assertInViewport(selector, 40);
        }
    }),
);

test("frame labels are shortened as the command shortens names", () => {
    const names = [
        "shop::Cache::remember(std::map<std::string, std::vector<int> > const&) [clone .part.0]",
        "process_incoming_request_with_retries_and_backoff.isra.0.part.0",
        "github.com/example/project/internal/storage.(*Table[go.shape.int]).Insert",
        "<alloc::vec::Vec<T, A> as core::iter::traits::collect::Extend<T>>::extend",
        "std::ostream& std::operator<< <std::char_traits<char> >(std::ostream&, char const*)",
        "a::very::deeply::nested::name::space::Functor<int>::operator()(int) const",
    ];
    const file = writeFile(
        "names.folded",
        names.map((name, index) => `${name} ${9 - index}\n`).join(""),
    );
    const shortenNames = (maxLength) =>
        page.evaluate(
            async ([names, maxLength]) => {
                const { shortenName } = await import("page/name_elision.js");
                return names.map((name) => shortenName(name, maxLength));
            },
            [names, maxLength],
        );
    return withServedPage([file], async () => {
        for (const columnCount of [50, 60, 80]) {
            const output = execFileSync(COMMAND, ["top", file, `--width=${columnCount}`]);
            const lines = String(output).trimEnd().split("\n").slice(-names.length);
            const nameColumn = lines[0].lastIndexOf("%") + "%  ".length;
            assert.deepEqual(
                await shortenNames(columnCount - nameColumn),
                lines.map((line) => line.slice(nameColumn)),
            );
        }
        assert.deepEqual((await shortenNames(9)).slice(0, 4), [
            "remember",
            "process_…",
            "Insert",
            "extend",
        ]);
    });
});

testAtEachWidth("the tooltip follows the frame under the pointer while the graph scrolls", () =>
    withServedPage([deepProfile], async () => {
        assert.match(await hoverFrame(2, 0.5), /^f1 /);
        await page
            .locator("#flame")
            .evaluate((element, top) => element.scrollTo(0, top), 10 * ROW_HEIGHT);
        await waitForTooltip("f11");
    }),
);

testAtEachWidth("the time axis stays in view while the lanes scroll", () =>
    withServedPage([heapCapture], async () => {
        const initialBounds = await page.locator("#axis-canvas").boundingBox();
        await scrollToEnd("#timeline");
        assert.ok((await getScrollTop("#timeline")) > 0);
        assert.deepEqual(await page.locator("#axis-canvas").boundingBox(), initialBounds);
    }),
);

testAtEachWidth("the keyboard focus stays in a list when its rows are replaced", () =>
    withServedPage([capture], async () => {
        await page.keyboard.press("t");
        await page.keyboard.press("]");
        assert.equal(await getFocusedName(), "read");
        await page.keyboard.press("Enter");
        await waitUntilIdle(page);
        await page.locator("#callers tr").first().press("Enter");
        assert.equal(await getFocusedName(), "main");
        await page.keyboard.press("Enter");
        assert.equal(await getFocusedName(), "parse");
    }),
);
