// What Headwater asks, on standard input.
import fs from "node:fs";
import path from "node:path";
import type { LibraryName } from "./libraries.ts";

interface Request {
  root: string;
  files: string[];
  excluded: string[];
  library: LibraryName | null;
  emitterFile: string | null;
  emitterFunction: string;
  payloadParameter: string;
  nameParameter: string | null;
  nameKey: string[];
}

export class InputError extends Error {}

export const request: Request = JSON.parse(fs.readFileSync(0, "utf8"));
export const relativePath = (file: string) => path.relative(request.root, file);
