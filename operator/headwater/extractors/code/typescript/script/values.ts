// What is known of a value, and what its type tells. It mirrors code/values.py.
import ts from "typescript";

export interface Shape {
  type: string;
  text?: string;
  members?: Member[];
  isOpen?: boolean;
  items?: Value[];
  isOrdered?: boolean;
  isCut?: boolean;
  fromCaller?: ts.SignatureDeclaration;
}
export type Value = Shape[];
export type Member = [name: string, value: Value, required: boolean];
/** The arguments of wrappers, by their parameters. */
export type Bindings = Map<ts.Node, Value>;

const MAX_DEPTH = 10;
const MAX_RECORDS = 2000;
export const EMPTY: Shape = { type: "object", members: [] };
export const ANYTHING: Value = [{ type: "unknown" }];
export const UNDEFINED: Shape = { type: "undefined" };
const SCALARS: [ts.TypeFlags, string][] = [
  [ts.TypeFlags.StringLike, "string"],
  [ts.TypeFlags.NumberLike, "number"],
  [ts.TypeFlags.BooleanLike, "boolean"],
  [ts.TypeFlags.BigIntLike, "bigint"],
  [ts.TypeFlags.Null, "null"],
  [ts.TypeFlags.VoidLike, "undefined"],
];

/** JSON leaves out what is undefined. */
export function member(name: string, value: Value, required = true): Member[] {
  const present = value.filter((shape) => shape.type !== "undefined");
  return present.length ? [[name, present, required && present.length === value.length]] : [];
}

export function array(items: Value[], isOrdered = false): Shape {
  const types = [...new Set(items.flat().map((shape) => shape.type))].sort();
  return { type: `${types.length > 1 ? `(${types.join("|")})` : (types[0] ?? "unknown")}[]`, items, isOrdered };
}

/** As {...below, ...above}. Where above may be several things, what some of them lack is optional. */
export function spread(below: Shape, above: Value): Shape {
  const members = new Map((below.members ?? []).map((entry) => [entry[0], entry]));
  const added = above.flatMap((shape) => shape.members ?? []);
  for (const name of new Set(added.map((entry) => entry[0]))) {
    const versions = added.filter((entry) => entry[0] === name);
    const always = versions.length === above.length && versions.every((entry) => entry[2]);
    const earlier = always ? undefined : members.get(name);
    members.set(name, [
      name,
      [...(earlier?.[1] ?? []), ...versions.flatMap((entry) => entry[1])],
      earlier?.[2] ?? always,
    ]);
  }
  const open = above.filter((shape) => shape.isOpen || shape.type === "unknown");
  const fromCaller = below.fromCaller ?? open.find((shape) => shape.fromCaller)?.fromCaller;
  return { type: "object", members: [...members.values()], isOpen: below.isOpen || open.length > 0, fromCaller };
}

export function inside(value: Value, name: string): Value {
  return value.flatMap((shape) => {
    const found = shape.members?.find((entry) => entry[0] === name);
    const absent = shape.isOpen || shape.type === "unknown" ? ANYTHING : [UNDEFINED];
    const shapes = found ? [...found[1], ...(found[2] ? [] : [UNDEFINED])] : absent;
    return shapes.map((found) => ({ ...found, fromCaller: found.fromCaller ?? shape.fromCaller }));
  });
}

export function ofType(program: ts.Program, start: ts.Type): Value {
  const checker = program.getTypeChecker();
  let budget = MAX_RECORDS;

  function of(written: ts.Type, above: ts.Type[]): Value {
    const type =
      written.flags & ts.TypeFlags.InstantiableNonPrimitive ? checker.getBaseConstraintOfType(written) : written;
    if (!type || type.flags & (ts.TypeFlags.Any | ts.TypeFlags.Unknown)) return ANYTHING;
    if (type.flags & ts.TypeFlags.Never) return [];
    if (type.isStringLiteral()) return [{ type: "string", text: type.value }];
    if (type.isUnion()) return type.types.flatMap((option) => of(option, above));
    const scalar = SCALARS.find(([flags]) =>
      (type.isIntersection() ? type.types : [type]).some((part) => part.flags & flags),
    );
    if (scalar) return [{ type: scalar[1] }];
    if (type.getCallSignatures().length) return [{ type: "function" }];
    if (above.includes(type) || above.length >= MAX_DEPTH || --budget < 0) return [{ ...EMPTY, isCut: true }];
    const within = [...above, type];
    if (checker.isArrayType(type) || checker.isTupleType(type)) {
      const items = checker.getTypeArguments(type as ts.TypeReference).map((item) => of(item, within));
      return [array(items, checker.isTupleType(type))];
    }
    // Such as Date, whose methods are no fields.
    const source = type.symbol?.valueDeclaration?.getSourceFile();
    if (source && program.isSourceFileDefaultLibrary(source)) return [{ type: type.symbol.name }];
    const members = checker
      .getPropertiesOfType(type)
      .filter((property) => !(property.flags & ts.SymbolFlags.Method))
      .flatMap((property) =>
        member(
          property.name,
          of(checker.getTypeOfSymbol(property), within),
          !(property.flags & ts.SymbolFlags.Optional),
        ),
      );
    // `object` and `{}` say nothing of the fields, and nor does a constraint.
    const isLiteral = type.symbol?.flags & ts.SymbolFlags.ObjectLiteral;
    const isOpen = checker.getIndexInfosOfType(type).length > 0 || type !== written || !(members.length || isLiteral);
    return [{ type: "object", members, isOpen }];
  }
  return of(start, []);
}
