// Finds the project's own emitter, and says what there is if it is not there.
import ts from "typescript";
import { functionsIn } from "./calls.ts";
import { InputError, request, relativePath } from "./request.ts";

type Parameter = ts.ParameterDeclaration | ts.BindingElement;

/** The emitter, with the parameters that take its payload and its name. */
export function findEmitter(program: ts.Program): [ts.SignatureDeclaration, Parameter[]] {
  const file = program.getSourceFile(String(request.emitterFile));
  const [place, functionName] = [relativePath(String(request.emitterFile)), request.emitterFunction];
  if (!file) {
    const similar = request.files.map(relativePath).filter((path) => path.endsWith(place.replace(/.*\//, "")));
    const listed = (similar.length ? similar : request.files.map(relativePath)).slice(0, 10).join(", ");
    throw new InputError(`The project has no file ${place}; it has ${listed}.`);
  }
  const functions = functionsIn(file);
  const candidates = functions.has(functionName)
    ? [functionName]
    : [...functions.keys()].filter((name) => name.endsWith(`.${functionName}`));
  const emitter = functions.get(candidates[0]);
  if (!emitter || candidates.length > 1) {
    const listed = (candidates.length ? candidates : [...functions.keys()]).join(", ") || "none";
    throw new InputError(
      `${place} has ${candidates.length ? "several functions" : "no function"} ${functionName}; it has ${listed}.`,
    );
  }
  const parameters = emitter.parameters.flatMap<Parameter>((parameter) =>
    ts.isObjectBindingPattern(parameter.name) ? parameter.name.elements : parameter,
  );
  const named = [request.payloadParameter, request.nameParameter].filter(Boolean).map((name) => {
    const found = parameters.find((parameter) => parameter.name.getText() === name);
    if (found) return found;
    const listed = parameters.map((parameter) => parameter.name.getText()).join(", ") || "none";
    throw new InputError(`${candidates[0]} has no parameter ${name}; it has ${listed}.`);
  });
  return [emitter, named];
}
