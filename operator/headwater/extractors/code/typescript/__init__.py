"""The events that a TypeScript or JavaScript project emits, with the TypeScript compiler as the type checker."""
