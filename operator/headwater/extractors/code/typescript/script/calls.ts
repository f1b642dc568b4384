// Who calls whom in a program, through imports, aliases and methods.
import ts from "typescript";
import { declarationOf } from "./evaluator.ts";

export class Calls {
  readonly all: ts.CallExpression[];
  private checker: ts.TypeChecker;
  private byCallee?: Map<ts.Node | undefined, ts.CallExpression[]>;

  constructor(
    readonly program: ts.Program,
    files: ts.SourceFile[],
  ) {
    this.checker = program.getTypeChecker();
    this.all = files.flatMap((file) => descendants(file, ts.isCallExpression));
  }

  to(target: ts.SignatureDeclaration) {
    if (!this.byCallee) {
      this.byCallee = new Map();
      for (const call of this.all) {
        const callee = this.callee(call.expression);
        if (!this.byCallee.has(callee)) this.byCallee.set(callee, []);
        this.byCallee.get(callee)?.push(call);
      }
    }
    return this.byCallee.get(this.first(target)) ?? [];
  }

  callee(expression: ts.Expression, hops = 0): ts.Node | undefined {
    const symbol = this.checker.getSymbolAtLocation(expression);
    const declaration = symbol && declarationOf(this.checker, symbol);
    const direct = declaration && functionOf(declaration);
    if (direct) return this.first(direct);
    // A function keeps its signature through destructuring, hooks and contexts.
    const signature = this.checker
      .getNonNullableType(this.checker.getTypeAtLocation(expression))
      .getCallSignatures()[0];
    const isAlias = declaration && ts.isVariableDeclaration(declaration) && declaration.initializer && hops < 8;
    if (isAlias && !(signature?.declaration && "body" in signature.declaration)) {
      return this.callee(declaration.initializer as ts.Expression, hops + 1);
    }
    return signature?.declaration && this.first(signature.declaration);
  }

  /** Calls of a method with one of these names, on something whose type is not known. */
  untyped(names: string[]) {
    return this.all.filter(
      ({ expression }) =>
        ts.isPropertyAccessExpression(expression) &&
        names.includes(expression.name.text) &&
        this.checker.getTypeAtLocation(expression.expression).flags & ts.TypeFlags.Any,
    );
  }

  /** The first of a function's overloads, which stands for them all. */
  first(target: ts.Node) {
    const name = (ts.isFunctionDeclaration(target) || ts.isMethodDeclaration(target)) && target.name;
    return (name && this.checker.getSymbolAtLocation(name)?.declarations?.[0]) || target;
  }
}

export function descendants<T extends ts.Node>(top: ts.Node, is: (node: ts.Node) => node is T) {
  const found: T[] = [];
  const visit = (node: ts.Node) => {
    if (is(node)) found.push(node);
    ts.forEachChild(node, visit);
  };
  visit(top);
  return found;
}

/** The function that a declaration is, or is given, as in `const track = useCallback(() => {})`. */
export function functionOf(declaration: ts.Node) {
  if (ts.isFunctionLike(declaration)) return declaration;
  const { initializer } = declaration as Partial<ts.VariableDeclaration>;
  const isMemoised =
    initializer && ts.isCallExpression(initializer) && /\buseCallback$/.test(initializer.expression.getText());
  const value = isMemoised ? initializer.arguments[0] : initializer;
  return value && ts.isFunctionLike(value) ? value : undefined;
}

/** A file's functions by name, with Class.method or object.method for those inside something. */
export function functionsIn(file: ts.SourceFile) {
  const found: Map<string, ts.SignatureDeclaration> = new Map();
  const visit = (node: ts.Node, owner: string) => {
    const name = (node as ts.NamedDeclaration).name?.getText();
    const defined = functionOf(node);
    if (name && defined && "body" in defined) found.set(owner + name, defined);
    const isOwner = name && !defined && (ts.isClassLike(node) || ts.isVariableDeclaration(node));
    ts.forEachChild(node, (child) => visit(child, isOwner ? `${name}.` : defined ? "" : owner));
  };
  visit(file, "");
  return found;
}
