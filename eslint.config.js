import js from "@eslint/js";
import globals from "globals";

export default [
    js.configs.recommended,
    {
        rules: {
            eqeqeq: "error",
            "prefer-const": "error",
            "max-lines-per-function": ["error", 70],
        },
    },
    { files: ["tools/view/page/*.js"], languageOptions: { globals: globals.browser } },
    {
        files: ["tests/view/*.js", "bench/*.js"],
        languageOptions: { globals: { ...globals.node, ...globals.browser } },
    },
];
