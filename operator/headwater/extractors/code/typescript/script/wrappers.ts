// Follows a thin wrapper around the emitter out to its own callers.
import ts from "typescript";
import type { Calls } from "./calls.ts";
import { Evaluator } from "./evaluator.ts";
import { request } from "./request.ts";
import { ANYTHING, inside } from "./values.ts";
import type { Bindings, Value } from "./values.ts";

/** What a call emits, given the arguments of the functions around it. */
export type Emit = (bound: Bindings) => [name: Value, payload: Value];

export interface Emission {
  /** The place that names the event. */
  site: ts.Node;
  /** The call that nothing wraps. */
  outermost: ts.Node;
  name: Value;
  payload: Value;
  reason?: string;
}

const MAX_WRAPPERS = 4;

export function* follow(
  calls: Calls,
  call: ts.CallExpression,
  emit: Emit,
  within: ts.Node[],
  site?: ts.Node,
): Generator<Emission> {
  const [name, payload] = emit(new Map());
  const [names, events] = request.nameKey.length ? byKey(payload) : [name, payload];
  const forName = names.find((shape) => shape.fromCaller)?.fromCaller;
  const wrapper = forName ?? events.find((shape) => shape.fromCaller && (shape.isOpen || !shape.members))?.fromCaller;
  const callers = wrapper && !within.includes(wrapper) && within.length <= MAX_WRAPPERS ? calls.to(wrapper) : [];
  if (!wrapper || !callers.length) {
    yield { site: site ?? call, outermost: call, name, payload };
    return;
  }
  for (const caller of callers) {
    const passed: Emit = (bound) => emit(new Map([...bound, ...bind(calls.program, wrapper, caller, bound)]));
    yield* follow(calls, caller, passed, [...within, wrapper], site ?? (forName ? undefined : call));
  }
}

export function bind(
  program: ts.Program,
  callee: ts.SignatureDeclaration,
  call: ts.CallExpression,
  bound: Bindings,
): Bindings {
  const evaluator = new Evaluator(program, bound);
  const parameters = callee.parameters.filter((parameter) => parameter.name.getText() !== "this");
  const known = (place: number) => !call.arguments.slice(0, place + 1).some(ts.isSpreadElement);
  return new Map(
    parameters.map((parameter, place) => [
      parameter,
      known(place) && !parameter.dotDotDotToken ? evaluator.value(call.arguments[place]) : ANYTHING,
    ]),
  );
}

function byKey(payload: Value): [names: Value, events: Value] {
  const items = (value: Value) => value.flatMap((shape) => (shape.fromCaller ? [shape] : (shape.items ?? []).flat()));
  const step = (value: Value, key: string) => (key.startsWith("[") ? items(value) : inside(value, key));
  const events = request.nameKey.slice(0, -1).reduce(step, payload);
  return [inside(events, request.nameKey[request.nameKey.length - 1]), events];
}
