// Answers with every call of the emitter. No code of the project is run.
import ts from "typescript";
import { Calls } from "./calls.ts";
import { findEmitter } from "./emitter.ts";
import { Evaluator } from "./evaluator.ts";
import { Library, type LibraryName } from "./libraries.ts";
import { programs } from "./programs.ts";
import { InputError, request, relativePath } from "./request.ts";
import { ANYTHING, EMPTY, type Value } from "./values.ts";
import { bind, follow, type Emission, type Emit } from "./wrappers.ts";

const found: { file: string; line: number; name: Value; payload: Value; reason?: string }[] = [];
const warnings: string[] = [];

/** A program also holds files that belong to another's tsconfig.json. Only calls in its `own` are reported. */
function analyse(program: ts.Program, own: Set<string>) {
  const [ours, excluded] = [new Set(request.files), new Set(request.excluded)];
  const files = program.getSourceFiles().filter((file) => ours.has(file.fileName) && !excluded.has(file.fileName));
  for (const file of files.filter((source) => own.has(source.fileName))) checkSyntax(program, file);
  const calls = new Calls(program, files);
  for (const { site, outermost, ...emitted } of request.library
    ? ofLibrary(calls, request.library)
    : ofEmitter(calls)) {
    const file = site.getSourceFile();
    if (own.has(outermost.getSourceFile().fileName)) {
      found.push({ file: file.fileName, line: lineOf(file, site.getStart()), ...emitted });
    }
  }
}

function* ofLibrary(calls: Calls, name: LibraryName) {
  const library = new Library(name, calls.program.getTypeChecker());
  for (const call of calls.all.filter((call) => library.isCalledBy(call))) {
    const emit: Emit = (bound) => {
      const evaluator = new Evaluator(calls.program, bound);
      const [first, second] = call.arguments;
      if (first && ts.isSpreadElement(first)) return [ANYTHING, ANYTHING];
      return library.nameAndPayload(evaluator.value(first), evaluator.value(second));
    };
    yield* follow(calls, call, emit, []);
  }
  yield* calls
    .untyped(library.api.methods)
    .filter((call) => !library.isCalledBy(call))
    .map(unresolved);
}

function* ofEmitter(calls: Calls) {
  const [emitter, parameters] = findEmitter(calls.program);
  for (const call of calls.to(emitter)) {
    const emit: Emit = (bound) => {
      const evaluator = new Evaluator(calls.program, bind(calls.program, emitter, call, bound));
      const [payload, name = []] = parameters.map((parameter) => evaluator.passed(parameter) ?? ANYTHING);
      return [
        name,
        payload.map((shape) => (shape.type === "undefined" ? { ...EMPTY, fromCaller: shape.fromCaller } : shape)),
      ];
    };
    yield* follow(calls, call, emit, [emitter]);
  }
  if (ts.isClassLike(emitter.parent) && emitter.name) yield* calls.untyped([emitter.name.getText()]).map(unresolved);
}

function unresolved(call: ts.CallExpression): Emission {
  const method = (call.expression as ts.PropertyAccessExpression).name.text;
  const reason = `it calls ${method} on something whose type is not known, which may be the emitter`;
  return { site: call, outermost: call, name: ANYTHING, payload: ANYTHING, reason };
}

/** The parser goes on after an error, so the file's other calls are still found. */
function checkSyntax(program: ts.Program, file: ts.SourceFile) {
  const [error] = program.getSyntacticDiagnostics(file);
  if (!error) return;
  const message = ts.flattenDiagnosticMessageText(error.messageText, " ");
  const cause = `${relativePath(file.fileName)}:${lineOf(file, error.start)}: ${message}`;
  if (file.fileName === request.emitterFile) throw new InputError(cause);
  warnings.push(`${cause} Calls near that line may be missed.`);
}

function lineOf(file: ts.SourceFile, position: number) {
  return file.getLineAndCharacterOfPosition(position).line + 1;
}

try {
  for (const [program, own] of programs(request.files, request.emitterFile ? [request.emitterFile] : [])) {
    analyse(program, new Set(own));
  }
  const answer = JSON.stringify({ calls: found, warnings }, (key, value) => (key === "fromCaller" ? undefined : value));
  process.stdout.write(answer);
} catch (error) {
  if (!(error instanceof InputError)) throw error;
  process.stdout.write(JSON.stringify({ error: error.message }));
}
