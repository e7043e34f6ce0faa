// Loaded into each Node of a check. It has jest, vitest, mocha or ava write a report, and run only the chosen tests.
const fs = require("fs");
const path = require("path");

const LINTER = /node_modules\/(eslint|prettier|xo|standard|tsd|dtslint|oxlint|@biomejs\/biome)\//;
const folder = process.env.NEXFORGE_TESTS;
const isMain = require("worker_threads").isMainThread;
const script = folder && isMain && process.argv[1] && fs.existsSync(process.argv[1]) && fs.realpathSync(process.argv[1]);
const runsNoTests = process.argv.some((word) => /^--(version|help|init|listTests|showConfig|clearCache)$/.test(word));
const program = ((!runsNoTests && script) || "").replace(/\\/g, "/");
const ownArguments = [...process.argv];

function readOrders() {
  return JSON.parse(fs.readFileSync(path.join(folder, "orders"), "utf8"));
}

function begin(ending) {
  const orders = readOrders();
  const file = path.join(folder, `${process.pid}-${Date.now()}.${ending}`);
  fs.writeFileSync(file, ""); // a run that is cut short leaves it empty
  delete process.env.NEXFORGE_TESTS; // a runner that a test starts is no part of the check
  if (orders.goes_on) require("./going_on.cjs")(file);
  return { orders, file };
}

function has(option) {
  return process.argv.some((word) => word.startsWith(option));
}

function chosenFiles(orders) {
  const files = orders.files.map((name) => path.resolve(orders.root, name));
  return files.filter((file) => file.startsWith(process.cwd())).map((file) => path.relative(".", file));
}

function literally(text) {
  return text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
}

function addArguments(...words) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...words);
}

// Jest and mocha may run the tests in this very process, and the tests of a command line read its arguments.
function restoreArguments() {
  process.argv.splice(0, Infinity, ...ownArguments);
}

function runToTheEnd(orders, stopsEarly, opposite) {
  if (orders.may_stop_early) return;
  const at = process.argv.findIndex((word) => stopsEarly.test(word));
  if (at > 0) process.argv.splice(at, /^\d+$/.test(process.argv[at + 1]) ? 2 : 1);
  addArguments(opposite);
}

function jest() {
  if (has("--outputFile") || has("--json")) return;
  const { orders, file } = begin("jest");
  runToTheEnd(orders, /^(--bail|-b)(=|$)/, "--bail=0");
  const files = chosenFiles(orders).map((name) => literally(name.replace(/\\/g, "/")));
  addArguments(`--outputFile=${file}`, "--json=true", ...(orders.only_tests ? ["--coverage=false"] : []), ...files);
  const timer = setInterval(() => {
    if (!require.cache[script] || !require.cache[script].loaded) return; // jest reads them as its script loads
    clearInterval(timer);
    restoreArguments();
  }, 1).unref();
}

function vitest() {
  if (process.argv.some((word) => /^--outputFile(=|$|\.json)|^(bench|list|init)$/.test(word))) return;
  const { orders, file } = begin("jest");
  runToTheEnd(orders, /^--bail(=|$)/, "--bail=0");
  const usual = has("--reporter") ? [] : ["--reporter=default"];
  addArguments(...usual, "--reporter=json", `--outputFile.json=${file}`, ...chosenFiles(orders));
}

// Mocha takes one reporter only, so this listens to the events that its reporter gets.
function mocha() {
  const { prototype } = require("events").EventEmitter;
  const { emit } = prototype;
  const { stringify } = JSON;
  const { writeFileSync } = fs;
  const outcomes = { pass: "passed", fail: "failed", pending: "skipped" };
  const orders = readOrders();
  runToTheEnd(orders, /^(--bail|-b)$/, "--no-bail");
  const titles = orders.tests.map((id) => literally(id.split(" > ").slice(1).join(" ")));
  if (titles.length && titles.length < 200 && !["-g", "--grep", "-f", "--fgrep"].some(has)) {
    addArguments(`--grep=^(${titles.join("|")})$`);
  }
  const lines = [];
  let runner, file;
  prototype.emit = function (event, test, error) {
    if (event === "pre-require" && !runner) restoreArguments();
    if (event === "start" && !runner && this.suite) [runner, { file }] = [this, begin("stacks")];
    if (this === runner && event === "suite" && process.nexforgeOn) process.nexforgeOn.mochaFile = test.file;
    if (this === runner && outcomes[event]) {
      const unit = test.file ? path.relative(orders.root, test.file).replace(/\\/g, "/") : "";
      const id = [unit, ...(test.titlePath ? test.titlePath() : [test.fullTitle()])].join(" > ");
      const frame = error && /\n {4}at .*/.exec(error.stack);
      const reason = event === "fail" ? `${error && error.name}: ${error && error.message}${frame || ""}` : "";
      lines.push({ id, outcome: outcomes[event], unit, reason });
    } else if (this === runner && event === "end") {
      writeFileSync(file, [...lines, { is_forgiving: false }].map((line) => `${stringify(line)}\n`).join(""));
    }
    return emit.apply(this, arguments);
  };
}

// TAP is the only form in which ava reports to a program.
function ava() {
  const { orders, file } = begin("ava");
  runToTheEnd(orders, /^--fail-fast$/, "--no-fail-fast");
  if (!has("--tap")) addArguments("--tap");
  const { write } = process.stdout;
  process.stdout.write = function (text) {
    fs.appendFileSync(file, text);
    return write.apply(this, arguments);
  };
}

function start(runner, staysLoaded) {
  const orders = readOrders();
  const hasNoneOfThem = orders.files.some(Boolean) && !chosenFiles(orders).length; // as another package of a workspace
  if (orders.task === "serve" && hasNoneOfThem) process.exit(0);
  if (orders.task !== "serve") runner();
  else if (staysLoaded) require("./serving.cjs").serveLoaded(runner.name, script);
  else require("./serving.cjs").serveByStarting(() => process.argv.slice(1));
}

if (process.env.NEXFORGE_SWITCHES) require("./switches.cjs");
if (/node_modules\/jest(-cli)?\/bin\/jest\.js$/.test(program)) start(jest, true);
else if (/node_modules\/react-scripts\/scripts\/test\.js$/.test(program)) start(jest, false);
else if (/node_modules\/vitest\/vitest\.mjs$/.test(program)) start(vitest, true);
else if (/node_modules\/mocha\/(bin\/_?mocha|lib\/cli\/cli)(\.c?js)?$/.test(program)) start(mocha, false);
else if (/node_modules\/ava\/(entrypoints\/)?cli\.m?js$/.test(program)) start(ava, false);
else if (LINTER.test(program) && readOrders().only_tests) process.exit(0);
