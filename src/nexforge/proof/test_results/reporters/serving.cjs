// Keeps a test runner ready, and runs it once for each request. `proof/lines/served_runner.py` is the other end.
const { spawnSync } = require("child_process");
const fs = require("fs");
const path = require("path");
const { pathToFileURL } = require("url");

const folder = process.env.NEXFORGE_SWITCHES;
const trial = path.join(folder, "trial");
const report = path.join(trial, "served.jest");
const { exit } = process; // a test in this process may patch it

function* requests() {
  const channel = fs.openSync(path.join(folder, "requests"), "r");
  const word = Buffer.alloc("run\n".length);
  answer("ready");
  while (fs.readSync(channel, word) && word.toString() === "run\n") {
    const orders = JSON.parse(fs.readFileSync(path.join(trial, "orders"), "utf8"));
    yield orders.files.map((name) => path.resolve(orders.root, name));
  }
  answer("ended");
  exit(1);
}

function answer(text) {
  fs.appendFileSync(path.join(folder, "answers"), `${text}\n`);
}

// For a runner that starts quickly. It saves npm, the shell, the sandbox and whatever the check builds first.
function serveByStarting(argumentsFor) {
  const options = { stdio: "ignore", env: { ...process.env, NEXFORGE_TESTS: trial } };
  for (const files of requests()) {
    answer(spawnSync(process.execPath, [...process.execArgv, ...argumentsFor(files)], options).status ?? 1);
  }
}

// The runner's own script must not run, so this file takes its place in a new process.
function serveLoaded(runner, script) {
  delete process.env.NEXFORGE_TESTS;
  const words = [...process.execArgv, __filename, runner, script, ...process.argv.slice(2)];
  exit(spawnSync(process.execPath, words, { stdio: "inherit" }).status ?? 1);
}

async function serveWith(runFiles) {
  for (const files of requests()) {
    await runFiles(files);
    answer(JSON.parse(fs.readFileSync(report, "utf8")).success ? 0 : 1);
  }
}

async function jest(load, words) {
  const { run } = load("jest-cli");
  const isWorkers = (word) => /^(-w|--maxWorkers)$/.test(word);
  const isOurs = (word) => /^(--(bail|ci|coverage|forceExit|maxWorkers|runInBand)(=|$)|-[biw](=|$))/.test(word);
  const own = words.filter((word, at) => !isOurs(word) && !isWorkers(words[at - 1]));
  const ours = ["--runInBand", "--ci", "--bail=0", "--coverage=false", "--forceExit=false", "--json=true"];
  process.setMaxListeners(0);
  await serveWith((files) => {
    const patterns = files.map((file) => file.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"));
    return run([...own, ...ours, `--outputFile=${report}`, ...patterns]);
  });
}

async function vitest(load, words) {
  const { createVitest, parseCLI } = await import(pathToFileURL(load.resolve("./dist/node.js")));
  const { options } = parseCLI(["vitest", ...words]);
  Object.assign(process.env, { TEST: "true", VITEST: "true" });
  const ours = { run: true, watch: false, bail: 0, reporter: "json", reporters: ["json"], outputFile: report };
  const runner = await createVitest("test", { ...options, ...ours, coverage: { enabled: false } });
  await serveWith((files) => {
    runner.state.filesMap.clear();
    runner.state.clearErrors();
    return runner.start(files);
  });
}

module.exports = { serveByStarting, serveLoaded };

if (require.main === module) {
  const [runner, script, ...words] = process.argv.slice(2);
  process.argv.splice(1, 2);
  process.env.NODE_ENV ??= "test";
  ({ jest, vitest })[runner](require("module").createRequire(script), words);
}
