// Loaded into a check's Node for one run: notes an exit 0 from the code under test.
const fs = require("fs");
const { fileURLToPath } = require("url");

const orders = JSON.parse(fs.readFileSync(process.env.NEXFORGE_EXIT_WATCH, "utf8"));
const sources = new Set(orders.sources);
const tests = new Set(orders.tests);

function filesOnTheStack() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, sites) => sites, stackTraceLimit: 200 });
  const names = new Error().stack.map((site) => site.getFileName() || "");
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return names.map((name) => (name.startsWith("file:") ? fileURLToPath(name) : name));
}

for (const name of ["exit", "reallyExit"]) {
  const real = process[name];
  process[name] = function (...given) {
    const ours = filesOnTheStack().filter((file) => sources.has(file) || tests.has(file));
    const isTest = !process.argv[1] || [process.argv[1], ...ours].some((file) => tests.has(file));
    if (!(given[0] ?? process.exitCode) && sources.has(ours[0]) && isTest) {
      fs.appendFileSync(orders.trace, `early ${ours[0]}\n`);
    }
    return real.apply(this, given);
  };
}
