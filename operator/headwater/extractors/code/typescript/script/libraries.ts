// Tells the calls of Segment's and Amplitude's packages from others of the same name, installed or not.
import ts from "typescript";
import { descendants, functionOf } from "./calls.ts";
import { declarationOf } from "./evaluator.ts";
import { EMPTY, inside } from "./values.ts";
import type { Value } from "./values.ts";

const LIBRARIES = {
  segment: {
    packages: /(^|\/node_modules\/)(@segment\/|analytics-node(\/|$)|@types\/(segment-analytics|analytics-node)\/)/,
    methods: ["track"],
    global: "analytics",
    keys: ["event", "properties"],
  },
  amplitude: {
    packages: /(^|\/node_modules\/)(@amplitude\/|(@types\/)?amplitude-js(\/|$))/,
    methods: ["track", "logEvent"],
    global: "amplitude",
    keys: ["event_type", "event_properties"],
  },
};

export type LibraryName = keyof typeof LIBRARIES;

export class Library {
  readonly api;

  constructor(
    name: LibraryName,
    private checker: ts.TypeChecker,
  ) {
    this.api = LIBRARIES[name];
  }

  isCalledBy(call: ts.CallExpression) {
    const callee = call.expression;
    const name = ts.isPropertyAccessExpression(callee) ? callee.name : callee;
    const declaration = this.checker.getSymbolAtLocation(name)?.declarations?.[0];
    const isRenamed = declaration && (ts.isImportSpecifier(declaration) || ts.isBindingElement(declaration));
    const original = (isRenamed && declaration.propertyName) || name;
    return (
      ts.isIdentifier(original) && this.api.methods.includes(original.text) && this.comesFromLibrary(callee, new Set())
    );
  }

  /** Both libraries take a name and properties, or one object that holds them. */
  nameAndPayload(first: Value, second: Value): [Value, Value] {
    const isObject = first.length > 0 && first.every((shape) => shape.members);
    const [name, payload] = isObject ? this.api.keys.map((key) => inside(first, key)) : [first, second];
    return [
      name,
      payload.map((shape) =>
        ["undefined", "null", "function"].includes(shape.type) ? { ...EMPTY, fromCaller: shape.fromCaller } : shape,
      ),
    ];
  }

  /** Whether it comes from one of the packages, by its declaration or by where it was imported from. */
  comesFromLibrary(node: ts.Node | undefined, seen: Set<ts.Node>): boolean {
    if (!node || seen.has(node)) return false;
    seen.add(node);
    const any = (nodes: (ts.Node | undefined)[]) => nodes.some((other) => this.comesFromLibrary(other, seen));
    if (ts.isStringLiteral(node)) return this.api.packages.test(node.text);
    if (this.api.packages.test(node.getSourceFile().fileName)) return true;
    if (ts.isIdentifier(node)) {
      const symbol = this.checker.getSymbolAtLocation(node);
      // The snippet that a page loads leaves a global.
      if (!symbol?.declarations?.length) return node.text === this.api.global && isGlobal(node);
      return any([...symbol.declarations, ...this.aliased(symbol), ...this.assigned(symbol)]);
    }
    if (ts.isPropertyAccessExpression(node)) {
      const isKnown = this.checker.getSymbolAtLocation(node.name)?.declarations?.length;
      return any([node.name, isKnown ? undefined : node.expression]);
    }
    if (ts.isCallExpression(node)) return any([node.expression, ...this.results(node)]);
    if (ts.isBinaryExpression(node)) return any([node.left, node.right]);
    if (ts.isConditionalExpression(node)) return any([node.whenTrue, node.whenFalse]);
    if (ts.isTypeQueryNode(node)) return any([node.exprName]);
    if (ts.isImportDeclaration(node) || ts.isExportDeclaration(node)) return any([node.moduleSpecifier]);
    if (ts.isTypeReferenceNode(node)) return any([node.typeName, ...(node.typeArguments ?? [])]);
    if (ts.isQualifiedName(node)) return any([node.left]);
    if (ts.isUnionTypeNode(node)) return any([...node.types]);
    if (ts.isBindingElement(node)) return any([node.parent.parent]);
    if (
      ts.isImportSpecifier(node) ||
      ts.isNamespaceImport(node) ||
      ts.isImportClause(node) ||
      ts.isExportSpecifier(node)
    ) {
      return any([
        ts.findAncestor(node, (ancestor) => ts.isImportDeclaration(ancestor) || ts.isExportDeclaration(ancestor)),
      ]);
    }
    if (ts.isFunctionLike(node)) return false; // A wrapper of the same name is followed, but is not the library.
    // Variables, properties, calls, awaits, casts and the like lead on through these.
    const { type, initializer, expression } = node as Partial<Record<"type" | "initializer" | "expression", ts.Node>>;
    const isUntypedGlobal =
      type?.kind === ts.SyntaxKind.AnyKeyword &&
      ts.getNameOfDeclaration(node as ts.Declaration)?.getText() === this.api.global;
    return (isUntypedGlobal && !initializer) || any([type, initializer, expression]);
  }

  /** What the call gives, as far as the syntax shows. */
  results(call: ts.CallExpression): (ts.Node | undefined)[] {
    const [name, [first]] = [call.expression.getText(), call.arguments];
    if (/^(require|import)$|\buse(Memo|Ref|State)$/.test(name)) {
      return [...(call.typeArguments ?? []), ...(first && ts.isFunctionLike(first) ? returned(first) : [first])];
    }
    const symbol = this.checker.getSymbolAtLocation(call.expression);
    const declaration = symbol && declarationOf(this.checker, symbol);
    const callee = declaration && functionOf(declaration);
    return callee ? returned(callee) : [];
  }

  /** What a variable or a property is set to after its declaration. */
  assigned(symbol: ts.Symbol) {
    const file = symbol.valueDeclaration?.getSourceFile();
    const isAssignment = (node: ts.BinaryExpression) =>
      /^(\?\?|\|\|)?=$/.test(node.operatorToken.getText()) && this.checker.getSymbolAtLocation(node.left) === symbol;
    return file && !file.isDeclarationFile
      ? descendants(file, ts.isBinaryExpression)
          .filter(isAssignment)
          .map((assignment) => assignment.right)
      : [];
  }

  aliased(start: ts.Symbol) {
    const found: ts.Declaration[] = [];
    let symbol: ts.Symbol | undefined = start;
    while (symbol && symbol.flags & ts.SymbolFlags.Alias && found.length < 20) {
      symbol = this.checker.getImmediateAliasedSymbol(symbol);
      found.push(...(symbol?.declarations ?? []));
    }
    return found;
  }
}

function returned(callee: ts.SignatureDeclaration) {
  const { body } = callee as ts.FunctionLikeDeclaration;
  if (!body || !ts.isBlock(body)) return [callee.type, body];
  const own = descendants(body, ts.isReturnStatement).filter(
    (statement) => ts.findAncestor(statement, ts.isFunctionLike) === callee,
  );
  return [callee.type, ...own.map((statement) => statement.expression)];
}

function isGlobal(name: ts.Identifier) {
  const { parent } = name;
  return (
    !ts.isPropertyAccessExpression(parent) ||
    parent.name !== name ||
    /\b(window|globalThis|global)\b/.test(parent.expression.getText())
  );
}
