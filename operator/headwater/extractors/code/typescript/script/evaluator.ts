// Works out an expression's value: from how it is built where that is plain, and else from its type.
import ts from "typescript";
import { ANYTHING, EMPTY, UNDEFINED, array, inside, member, ofType, spread } from "./values.ts";
import type { Bindings, Member, Shape, Value } from "./values.ts";

const MAX_STEPS = 12;

export class Evaluator {
  private checker: ts.TypeChecker;
  private steps = 0;

  constructor(
    private program: ts.Program,
    private bound: Bindings,
  ) {
    this.checker = program.getTypeChecker();
  }

  value(node: ts.Expression | undefined): Value {
    if (!node) return [UNDEFINED];
    this.steps++;
    const built = this.steps < MAX_STEPS ? this.built(node) : undefined;
    this.steps--;
    if (built && !built.some((shape) => shape.type === "unknown")) return built;
    const typed = this.typed(node);
    if (built && typed.some((shape) => shape.type === "unknown")) return built;
    const fromCaller = built?.find((shape) => shape.fromCaller)?.fromCaller;
    return typed.map((shape) => ({ ...shape, fromCaller }));
  }

  typed(node: ts.Node) {
    return ofType(this.program, this.checker.getTypeAtLocation(node));
  }

  built(node: ts.Expression): Value | undefined {
    if (ts.isStringLiteralLike(node)) return [{ type: "string", text: node.text }];
    if (ts.isParenthesizedExpression(node) || ts.isSatisfiesExpression(node)) return this.value(node.expression);
    if (ts.isAssertionExpression(node)) {
      const inner = this.value(node.expression);
      return inner.every((shape) => shape.text || shape.members?.length || shape.fromCaller) ? inner : undefined;
    }
    if (ts.isObjectLiteralExpression(node))
      return [node.properties.reduce((result, property) => this.withProperty(result, property), EMPTY)];
    if (ts.isArrayLiteralExpression(node)) {
      const items = node.elements.map((element) =>
        ts.isSpreadElement(element) ? this.typed(element) : this.value(element),
      );
      return [array(items, !node.elements.some(ts.isSpreadElement))];
    }
    if (ts.isConditionalExpression(node)) return [...this.value(node.whenTrue), ...this.value(node.whenFalse)];
    if (ts.isTemplateExpression(node)) {
      const parts = node.templateSpans.flatMap((span) => [
        this.value(span.expression),
        [{ type: "string", text: span.literal.text }],
      ]);
      return concatenate([[{ type: "string", text: node.head.text }], ...parts]);
    }
    if (ts.isBinaryExpression(node)) return this.binary(node);
    if (ts.isIdentifier(node)) return this.variable(node, this.checker.getSymbolAtLocation(node));
    if (ts.isPropertyAccessExpression(node) && this.typed(node).some(isImprecise)) {
      return this.narrowed(inside(this.value(node.expression), node.name.text), node);
    }
    if (ts.isCallExpression(node) && /^Object\.(assign|freeze)$/.test(node.expression.getText())) {
      return [node.arguments.reduce((result, argument) => spread(result, this.value(argument)), EMPTY)];
    }
    return undefined;
  }

  binary(node: ts.BinaryExpression): Value | undefined {
    const operator = node.operatorToken.getText();
    if (operator === "+") return concatenate([this.value(node.left), this.value(node.right)]);
    if (operator !== "??" && operator !== "||") return undefined;
    const left = this.value(node.left);
    if (left.length && left.every((shape) => shape.text || shape.members)) return left;
    return [...left.filter((shape) => !isNothing(shape)), ...this.value(node.right)];
  }

  withProperty(object: Shape, property: ts.ObjectLiteralElementLike): Shape {
    if (ts.isSpreadAssignment(property)) {
      let source = property.expression;
      while (ts.isParenthesizedExpression(source)) source = source.expression;
      const isGuarded = ts.isBinaryExpression(source) && source.operatorToken.getText() === "&&";
      return spread(
        object,
        isGuarded ? [UNDEFINED, ...this.value((source as ts.BinaryExpression).right)] : this.value(source),
      );
    }
    if (ts.isShorthandPropertyAssignment(property)) {
      const built = this.variable(property.name, this.checker.getShorthandAssignmentValueSymbol(property));
      return this.withEntry(object, [{ type: "string", text: property.name.text }], built ?? this.typed(property.name));
    }
    if (!ts.isPropertyAssignment(property)) return object;
    const { name } = property;
    const key = ts.isComputedPropertyName(name) ? this.value(name.expression) : [{ type: "string", text: name.text }];
    return this.withEntry(object, key, this.value(property.initializer));
  }

  withEntry(object: Shape, key: Value, value: Value, always = true) {
    const entries = key.map(({ text }) =>
      text === undefined ? ANYTHING[0] : { ...EMPTY, members: member(text, value, always) },
    );
    return spread(object, entries);
  }

  variable(use: ts.Identifier, symbol: ts.Symbol | undefined): Value | undefined {
    const declaration = symbol && declarationOf(this.checker, symbol);
    if (!declaration) return undefined;
    if (ts.isParameter(declaration) || ts.isBindingElement(declaration)) {
      const passed = this.passed(declaration);
      return passed && this.narrowed(passed, use);
    }
    if (!ts.isVariableDeclaration(declaration) || !declaration.initializer) return undefined;
    if (
      !(ts.getCombinedNodeFlags(declaration) & ts.NodeFlags.Const) &&
      this.assignments(declaration, use, true).length
    ) {
      return undefined;
    }
    const start = this.value(declaration.initializer);
    const declared = declaration.type && this.typed(declaration.name);
    if (declared?.length === 1 && !declared[0].isOpen && declared[0].members) return [withTexts(declared[0], start)];
    return this.narrowed(
      start.map((shape) => (shape.members ? this.withLaterFields(shape, declaration, use) : shape)),
      use,
    );
  }

  /** What a wrapper's caller gave, or else the parameter's type with a mark. */
  passed(declaration: ts.ParameterDeclaration | ts.BindingElement): Value | undefined {
    if (ts.isParameter(declaration)) {
      const marked = this.typed(declaration).map((shape) => ({ ...shape, fromCaller: declaration.parent }));
      const given = this.bound.get(declaration);
      return (
        given?.flatMap((shape) =>
          shape.type === "undefined" && declaration.initializer ? this.value(declaration.initializer) : [shape],
        ) ?? marked
      );
    }
    const owner = declaration.parent.parent;
    const whole = ts.isVariableDeclaration(owner)
      ? owner.initializer && this.value(owner.initializer)
      : this.passed(owner);
    if (!whole || !ts.isObjectBindingPattern(declaration.parent) || declaration.initializer) return undefined;
    const keyOf = (element: ts.BindingElement) => (element.propertyName ?? element.name).getText();
    if (!declaration.dotDotDotToken) return inside(whole, keyOf(declaration));
    const taken = declaration.parent.elements.filter((element) => element !== declaration).map(keyOf);
    return whole.map((shape) => ({ ...shape, members: shape.members?.filter(([name]) => !taken.includes(name)) }));
  }

  /** Only strings and objects are followed. Of the rest, and of null, the checker knows more. */
  narrowed(value: Value, use: ts.Node) {
    const typed = this.typed(use);
    if (typed.some((shape) => shape.type === "unknown")) return value;
    const isFollowed = value.some((shape) => shape.text || shape.members || shape.items || shape.fromCaller);
    if (!isFollowed && !(value.length && value.every(isNothing) && typed.some((shape) => shape.members))) return typed;
    const fromCaller = value.find((shape) => shape.fromCaller)?.fromCaller;
    if (value.some((shape) => shape.type === "unknown")) return typed.map((shape) => ({ ...shape, fromCaller }));
    return value.filter((shape) => !isNothing(shape) || typed.some((other) => other.type === shape.type));
  }

  withLaterFields(start: Shape, declaration: ts.VariableDeclaration, use: ts.Node) {
    return this.assignments(declaration, use, false).reduce((object, { left, right, parent }) => {
      const access = left as ts.AccessExpression;
      const key = ts.isPropertyAccessExpression(access)
        ? [{ type: "string", text: access.name.text }]
        : this.value(access.argumentExpression);
      const always = Boolean(ts.findAncestor(use, (ancestor) => ancestor === parent.parent));
      return this.withEntry(object, key, this.value(right), always);
    }, start);
  }

  /** The assignments to the variable itself, or else those to its fields before the use. */
  assignments(declaration: ts.VariableDeclaration, use: ts.Node, toItself: boolean) {
    const found: ts.BinaryExpression[] = [];
    const name = declaration.name.getText();
    const visit = (node: ts.Node) => {
      if (!toItself && use.getSourceFile() === node.getSourceFile() && node.pos >= use.pos) return;
      if (ts.isBinaryExpression(node) && node.operatorToken.kind === ts.SyntaxKind.EqualsToken) {
        const { left } = node;
        const isField = ts.isPropertyAccessExpression(left) || ts.isElementAccessExpression(left);
        const target = toItself ? left : isField ? left.expression : undefined;
        if (target?.getText() === name && this.checker.getSymbolAtLocation(target)?.valueDeclaration === declaration)
          found.push(node);
      }
      ts.forEachChild(node, visit);
    };
    visit(ts.findAncestor(declaration, (ancestor) => ts.isBlock(ancestor) || ts.isSourceFile(ancestor)) ?? declaration);
    return found;
  }
}

function isNothing(shape: Shape) {
  return shape.type === "undefined" || shape.type === "null";
}

function isImprecise(shape: Shape) {
  return shape.type === "unknown" || shape.isOpen || shape.type === "string";
}

/** A declared object, with the string literals that it was given. */
function withTexts(declared: Shape, given: Value): Shape {
  const members = declared.members?.map(([name, value, required]) => {
    const actual = inside(given, name);
    const isMorePrecise = actual.every(
      (shape) => shape.text || shape.fromCaller || shape.members?.length || shape.items?.length,
    );
    return [name, isMorePrecise && !value.some(isNothing) ? actual : value, required] as Member;
  });
  return { ...declared, members };
}

function concatenate(parts: Value[]): Value {
  const fromCaller = parts.flat().find((shape) => shape.fromCaller)?.fromCaller;
  const count = parts.reduce((result, part) => result * part.length, 1);
  if (count > 64 || parts.flat().some((shape) => shape.text === undefined)) return [{ type: "unknown", fromCaller }];
  const texts = parts.reduce(
    (result, part) => result.flatMap((start) => part.map((shape) => start + shape.text)),
    [""],
  );
  return texts.map((text) => ({ type: "string", text, fromCaller }));
}

/** The symbol's declaration, past imports and re-exports. */
export function declarationOf(checker: ts.TypeChecker, symbol: ts.Symbol) {
  return (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol).valueDeclaration;
}
