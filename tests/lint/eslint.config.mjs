import js from "@eslint/js";

const nodeGlobals = [
    "AbortController", "AbortSignal", "Buffer", "TextDecoder", "TextEncoder", "URL", "clearTimeout",
    "console", "fetch", "process", "setInterval", "setTimeout",
];

export default [
    js.configs.recommended,
    { languageOptions: { globals: Object.fromEntries(nodeGlobals.map((name) => [name, "readonly"])) } },
];
