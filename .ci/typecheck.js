// `tsc --checkJs` on the page's scripts, except those listed in unchecked-js.json.
// The command itself would also report on every listed file that a checked one imports.

import { readFileSync } from "node:fs";

import ts from "typescript";

const unchecked = new Set(JSON.parse(readFileSync(".ci/unchecked-js.json", "utf8")));
const files = ts.sys.readDirectory("assets/js", [".js"]).filter((file) => !unchecked.has(file));
const program = ts.createProgram(files, {
  allowJs: true,
  checkJs: true,
  noEmit: true,
  strictNullChecks: true,
  skipLibCheck: true,
  types: [],
  target: ts.ScriptTarget.ESNext,
  module: ts.ModuleKind.ESNext,
  moduleResolution: ts.ModuleResolutionKind.Bundler,
});
const problems = files.flatMap((file) => ts.getPreEmitDiagnostics(program, program.getSourceFile(file)));
process.stdout.write(ts.formatDiagnostics(problems, ts.createCompilerHost({})));
process.exitCode = problems.length ? 1 : 0;
