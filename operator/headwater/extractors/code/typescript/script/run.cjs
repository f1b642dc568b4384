// Runs main.ts through the compiler, since Node 20 cannot run TypeScript itself.
const fs = require("node:fs");
const ts = require("typescript");

require.extensions[".ts"] = (module, file) => {
  const options = { module: ts.ModuleKind.CommonJS, target: ts.ScriptTarget.ES2022 };
  module._compile(ts.transpile(fs.readFileSync(file, "utf8"), options), file);
};
require("./main.ts");
