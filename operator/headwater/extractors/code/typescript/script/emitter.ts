// Finds the project's own emitter, and says what there is if it is not there.
import ts from "typescript";
import { functionsIn } from "./calls.ts";
import { InputError, request, shown } from "./request.ts";

type Parameter = ts.ParameterDeclaration | ts.BindingElement;

/** With its payload's parameter, and its name's. */
export function findEmitter(program: ts.Program): [ts.SignatureDeclaration, Parameter[]] {
  const file = program.getSourceFile(String(request.emitterFile));
  const [place, wanted] = [shown(String(request.emitterFile)), request.emitterFunction];
  if (!file) {
    const alike = request.files.map(shown).filter((each) => each.endsWith(place.replace(/.*\//, "")));
    const listed = (alike.length ? alike : request.files.map(shown)).slice(0, 10).join(", ");
    throw new InputError(`The project has no file ${place}; it has ${listed}.`);
  }
  const functions = functionsIn(file);
  const meant = functions.has(wanted) ? [wanted] : [...functions.keys()].filter((name) => name.endsWith(`.${wanted}`));
  const emitter = functions.get(meant[0]);
  if (!emitter || meant.length > 1) {
    const listed = (meant.length ? meant : [...functions.keys()]).join(", ") || "none";
    throw new InputError(
      `${place} has ${meant.length ? "several functions" : "no function"} ${wanted}; it has ${listed}.`,
    );
  }
  const parameters = emitter.parameters.flatMap<Parameter>((each) =>
    ts.isObjectBindingPattern(each.name) ? each.name.elements : each,
  );
  const named = [request.payloadParameter, request.nameParameter].filter(Boolean).map((name) => {
    const found = parameters.find((each) => each.name.getText() === name);
    if (found) return found;
    const listed = parameters.map((each) => each.name.getText()).join(", ") || "none";
    throw new InputError(`${meant[0]} has no parameter ${name}; it has ${listed}.`);
  });
  return [emitter, named];
}
