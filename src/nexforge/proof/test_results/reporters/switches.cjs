// The switches of broken JavaScript, in each Node of a check. See python/nexforge_switches.py.
const { appendFileSync, existsSync, readFileSync } = require("fs");
const path = require("path");

const folder = process.env.NEXFORGE_SWITCHES;
const reached = path.join(folder, "reached");
const isMapping = existsSync(reached);
const { stringify } = JSON;
const filesByScope = new WeakMap();

// `node --test` gives each file a process, which may start more.
if (process.env.NODE_TEST_CONTEXT && process.argv[1]) process.env.NEXFORGE_TEST ||= process.argv[1];

function newTestFile(scope, name) {
  const ofJest = scope.expect?.getState?.().testPath;
  const on = new Set(readFileSync(path.join(folder, "on"), "utf8").split(" ").filter(Boolean).map(Number));
  // Under mocha all files share their modules, so a later one may rest on what an earlier one has run.
  const isSure = Boolean(scope.__vitest_worker__ || ofJest || process.env.NODE_TEST_CONTEXT);
  return { name, test: name || ofJest || process.env.NEXFORGE_TEST || "", isSure, on, seen: new Set() };
}

// `scope` is the global object of the caller. Jest makes one for each test file.
process.nexforgeOn = function on(number, scope) {
  const name = scope.__vitest_worker__?.filepath || on.mochaFile;
  let file = filesByScope.get(scope);
  if (!file || file.name !== name) filesByScope.set(scope, (file = newTestFile(scope, name)));
  if (isMapping && !file.seen.has(number)) {
    file.seen.add(number);
    appendFileSync(reached, `${stringify([file.test, file.isSure, [number], 0])}\n`);
  }
  return file.on.has(number);
};
