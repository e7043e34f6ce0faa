// A reporter for `node --test`. It writes each test's result to a file, and prints nothing.
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { fileURLToPath } from "node:url";
import goOnAfterFailures from "./going_on.cjs";

const folder = process.env.NEXFORGE_TESTS; // there is none if a test of another runner has started this one
const orders = folder && JSON.parse(fs.readFileSync(path.join(folder, "orders"), "utf8"));
if (orders?.task === "serve" && !process.env.NODE_TEST_CONTEXT) {
  const { serveByStarting } = createRequire(import.meta.url)("./serving.cjs");
  serveByStarting((files) => (files.length ? files : process.argv.slice(1)));
}

export default async function* report(events) {
  if (!folder) return;
  const { root, goes_on: goesOn } = orders;
  const file = path.join(folder, `${process.pid}-${Date.now()}.stacks`);
  fs.writeFileSync(file, ""); // a run that is cut short leaves it empty
  if (goesOn) goOnAfterFailures(file);
  const lines = [];
  const titles = [];
  const errors = new Map();
  for await (const { type, data } of events) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type === "test:stderr" && /^\w*Error\b/.test(data.message)) errors.set(path.resolve(data.file), data.message);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const source = data.file?.startsWith("file:") ? fileURLToPath(data.file) : data.file;
    const unit = source ? path.relative(root, source).replace(/\\/g, "/") : "";
    const { error, type: kind } = data.details;
    const fails = type === "test:fail" && error.failureType !== "subtestsFailed";
    if (kind === "suite" && !fails) continue;
    const cause = (fails && error.cause) || error;
    const frame = fails && /\n {4}at .*/.exec(cause.stack);
    const reason = fails ? `${cause.name || "Error"}: ${cause.message || cause}${frame || ""}` : "";
    if (data.nesting === 0 && path.resolve(data.name) === path.resolve(root, unit)) {
      // The file itself is reported when it did not load, or is a plain script.
      const outcome = fails ? "unloaded" : "passed";
      lines.push({ id: unit, outcome, unit, reason: fails ? errors.get(path.resolve(data.name)) || reason : "" });
    } else {
      const id = [unit, ...titles.slice(0, data.nesting), data.name].join(" > ");
      const outcome = data.skip || data.todo ? "skipped" : fails ? "failed" : "passed";
      lines.push({ id, outcome, unit, reason });
    }
  }
  fs.writeFileSync(file, [...lines, { is_forgiving: false }].map((line) => `${JSON.stringify(line)}\n`).join(""));
}
