// Has a test runner exit 0 when its report holds failures, so that the rest of the check runs. The report is judged.
const { readFileSync, writeFileSync } = require("fs");
const path = require("path");

const FAILURE = /"(status|outcome)":"(failed|unloaded)"|^\s*not ok /m;

module.exports = function goOnAfterFailures(reportFile) {
  const { emit } = process;
  // The runners set their exit code in listeners of this event, so this comes after all of them.
  process.emit = function (event) {
    const result = emit.apply(this, arguments);
    if (event === "exit" && process.exitCode && FAILURE.test(readFileSync(reportFile, "utf8"))) {
      writeFileSync(path.join(path.dirname(reportFile), "hidden_exit_code"), `${process.exitCode}`);
      process.exitCode = 0;
    }
    return result;
  };
};
