import { readFileSync } from "node:fs";

import js from "@eslint/js";
import globals from "globals";

const unchecked = JSON.parse(readFileSync(".ci/unchecked-js.json", "utf8"));

export default [
  { ignores: [".venv", ...unchecked] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["assets/js/**"], languageOptions: { globals: globals.browser } },
  { files: ["tests/js/**", ".ci/**", "*.js"], languageOptions: { globals: globals.node } },
];
