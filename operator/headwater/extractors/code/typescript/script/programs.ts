// Makes one program for each tsconfig.json, of the files that are nearest to it.
import path from "node:path";
import ts from "typescript";

const OVERRIDES: ts.CompilerOptions = {
  allowJs: true,
  strictNullChecks: true, // Without it, the checker forgets what may be null.
  noImplicitAny: true, // With it, the checker follows what is assigned to an untyped variable.
  noEmit: true,
  skipLibCheck: true,
  jsx: ts.JsxEmit.Preserve,
  target: ts.ScriptTarget.ESNext,
  module: ts.ModuleKind.Preserve,
  moduleResolution: ts.ModuleResolutionKind.Bundler,
  maxNodeModuleJsDepth: 0,
  types: ["*"],
};

export function* programs(files: string[], always: string[]): Generator<[ts.Program, string[]]> {
  const groups: Map<string | undefined, string[]> = new Map();
  for (const file of files) {
    const config = ["tsconfig.json", "jsconfig.json"]
      .map((name) => ts.findConfigFile(path.dirname(file), ts.sys.fileExists, name))
      .reduce((one, other) => ((other?.length ?? 0) > (one?.length ?? 0) ? other : one));
    if (!groups.has(config)) groups.set(config, []);
    groups.get(config)?.push(file);
  }
  for (const [config, own] of groups) {
    yield [ts.createProgram([...own, ...always], { ...(config ? optionsIn(config) : {}), ...OVERRIDES }), own];
  }
}

/** A tsconfig.json that only refers to others, as Vite's does, has its paths in those. */
function optionsIn(config: string, followsReferences = true): ts.CompilerOptions {
  const host = { ...ts.sys, readDirectory: () => [], onUnRecoverableConfigFileDiagnostic: () => {} };
  const parsed = ts.getParsedCommandLineOfConfigFile(config, undefined, host);
  const referred = followsReferences ? (parsed?.projectReferences ?? []) : [];
  const others = referred.map((reference) => optionsIn(ts.resolveProjectReferencePath(reference), false));
  return (
    [parsed?.options ?? {}, ...others].find((options) => options.paths || options.baseUrl) ?? parsed?.options ?? {}
  );
}
