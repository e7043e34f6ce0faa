"""JavaScript and TypeScript: npm and its like, jest, vitest, mocha, `node --test`, and whatever prints TAP."""

import contextlib
import json
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from pathlib import Path

from nexforge.proof.check_result import Tally
from nexforge.proof.scope import CheckScope, Read, SimpleCommand
from nexforge.proof.test_results.files import read_files
from nexforge.proof.test_results.orders import REPORTERS, Orders
from nexforge.proof.test_results.report import Report
from nexforge.proof.test_runners.installed import files_under, is_at_least
from nexforge.proof.test_runners.interface import CommandFiles, Ecosystem, ExitHook, FileRole, Patterns
from nexforge.proof.test_runners.node_reports import jest_reader, read_ava, stack_lines_reader
from nexforge.proof.test_runners.settings_files import Keys, Table, with_approved
from nexforge.proof.test_runners.summaries import counts_in, last_of_each, tally_from
from nexforge.system.programs import find_program

_TASK_RUNNERS = frozenset({"npm", "yarn", "pnpm", "bun"})
_SETTINGS = re.compile(
    r"""(?:^|/)(?:
        package\.json | \.npmrc | \.yarnrc(?:\.yml)? | bunfig\.toml | \.(?:mocha|nyc|c8|tap)rc(?:\.\w+)?
      | (?:jest|vitest|vite|ava|karma|playwright|cypress)\.(?:config|conf|setup|project)\.\w+ | setuptests\.\w+
    )$""",
    re.IGNORECASE | re.VERBOSE,
)
_RUNNER_KEYS = ("jest", "mocha", "ava", "vitest", "tap", "c8", "nyc", "config", "eslintConfig")  # of package.json
_RUNNER_PACKAGES = {
    "jest": ("jest", "jest-cli", "jest-circus", "expect", "@jest/core", "@jest/expect"),
    "vitest": ("vitest", "@vitest/expect", "@vitest/runner"),
    **{name: (name, "chai") for name in ("mocha", "ava", "tap")},
}
_JEST = re.compile(r"^ *Test (?:Suites:|Files ) (.*)\n *Tests:? +(.*)", re.M)
_MOCHA = re.compile(r"^ +(\d+ passing) .*((?:\n +\d+ (?:pending|failing))*)", re.M)
_NODE = re.compile(r"^[#ℹ] tests \d+\n((?:[#ℹ] \w+ [\d.]+\n?)+)", re.M)


class Node(Ecosystem):
    """JavaScript and TypeScript, whose checks mostly run through the scripts of `package.json`."""

    linters = frozenset({"eslint", "prettier", "biome", "tsc"})
    exit_hook = ExitHook(source=r".*\.[cm]?[jt]s", hard_exit=r"process\W+exit\b|reallyExit", program="node|jest|mocha")
    patterns = Patterns(
        program="node|npm|npx|yarn|pnpm|jest|vitest|mocha|ava|tap",
        test_start=r"(?:it|test)\(",
        import_line="import|const .*require",
        failing_test=r"^ *not ok \d+ -? ?([^#\n]+)|^ *✖ (.+) \([\d.]+m?s\)$",
        passing_test=r"^ *ok \d+ -? ?([^#\n]+)$|^ *✔ (.+) \([\d.]+m?s\)$",
        no_tests=r"^(?:No tests found|No test files found|Error: No test files found|Could not find ')",
        no_setup=r"Missing script: |Error: no test specified|ENOENT.*package\.json",
    )

    def own_test_command(self, root: Path, read: Read) -> str:
        package = read("package.json") or ""
        has_script = re.search(r'"test"\s*:', package) and "no test specified" not in package
        return "npm test" if has_script and find_program("npm") else ""

    def inner_commands(self, commands: Sequence[SimpleCommand], folders: Sequence[str], read: Read) -> list[str]:
        if any(each.program in _TASK_RUNNERS and {"test", "t"} & set(each.words) for each in commands):
            return [_scripts_in(folder, read).get("test", "") for folder in folders]
        return []

    def task_texts(self, words: set[str], folders: Sequence[str], read: Read) -> dict[str, str]:
        if _TASK_RUNNERS.isdisjoint(map(posixpath.basename, words)):
            return {}
        return {
            f"{folder}:{name}": line
            for folder in folders
            for name, line in _scripts_in(folder, read).items()
            if _is_called(name, words)
        }

    def files_in(self, command: SimpleCommand) -> CommandFiles:
        is_runner = command.program in ("jest", "vitest", "mocha") or command.words[:2] == ("node", "--test")
        if is_runner and not command.may_name_source:
            return CommandFiles(tests=command.words[1:])
        return CommandFiles()

    def role_of(self, name: str, scope: CheckScope) -> FileRole | None:
        return FileRole.RUNNER_SETTINGS if _SETTINGS.search(name) else None

    def with_approved_settings(self, name: str, approved: str | None, present: str, scope: CheckScope) -> str | None:
        def protected_keys(*tables: Table) -> Keys:
            scripts = {each for table in tables for each in table.get("scripts", {}) if _is_called(each, scope.words)}
            return [*((key,) for key in _RUNNER_KEYS), *(("scripts", each) for each in sorted(scripts))]

        own_name = name.rpartition("/")[2].lower()
        if own_name == "package.json":
            return with_approved(protected_keys, approved, present, json.loads, json.dumps)
        return present if own_name.startswith("vite.") and "test" not in f"{approved}{present}" else None

    def runner_files(
        self, root: Path, scope: CheckScope, programs: Mapping[str, list[Path]]
    ) -> Iterator[tuple[str, list[Path]]]:
        for runner in _RUNNER_PACKAGES.keys() & scope.words:
            packages = (root / at / "node_modules" / name for at in scope.folders for name in _RUNNER_PACKAGES[runner])
            if files := files_under(packages):
                yield runner, files

    def reporting_variables(self, scope: CheckScope, orders: Orders) -> dict[str, str]:
        options = [
            os.getenv("NODE_OPTIONS", ""),
            "--require",
            json.dumps(str(REPORTERS / "runners.cjs"), ensure_ascii=False),
        ]
        if scope.runs("--test") and is_at_least("node", (20, 0), orders.root):
            # Each reporter needs a destination once there are two. The check's own options come after these.
            options += [
                f"--test-reporter={(REPORTERS / 'node_test.mjs').as_uri()}",
                "--test-reporter-destination=stderr",
            ]
            if not scope.runs("--test-reporter"):
                options.append("--test-reporter=spec")
            if not scope.runs("--test-reporter-destination"):
                options.append("--test-reporter-destination=stdout")
        return {"NODE_OPTIONS": " ".join(options).strip()}

    def read_report(self, scope: CheckScope, orders: Orders, output: str, report: Report) -> bool:
        readers = {"*.jest": jest_reader(orders.root), "*.stacks": stack_lines_reader(orders.root), "*.ava": read_ava}
        found = [read_files(orders.folder.glob(pattern), reader, report) for pattern, reader in readers.items()]
        return any(found)

    def readable(self, output: str) -> str:
        return re.sub(r"^(?:Test results|JSON report) written to.*\.jest\n?", "", output, flags=re.MULTILINE)

    def exit_hook_variables(self, hooks: Path) -> dict[str, str]:
        hook = json.dumps(str(hooks / "exits.cjs"), ensure_ascii=False)
        return {"NODE_OPTIONS": f"{os.getenv('NODE_OPTIONS', '')} --require {hook}"}

    def tallies(self, output: str, scope: CheckScope) -> list[Tally]:
        return last_of_each(_jest(output), _mocha(output), _node(output) or _tap(output))

    def failing_tests(self, output: str) -> list[str]:
        """A file that does not load is reported under the file's name, which is gone once it loads."""
        return [name for name in super().failing_tests(output) if not re.search(r"\.[cm]?[jt]sx?$", name)]

    def indirect_programs(self, scope: CheckScope) -> tuple[set[str], list[str]]:
        if scope.words.isdisjoint({"npm", "npx", "yarn", "pnpm"}):
            return set(), []
        return {"node", "sh"}, [f"{folder}node_modules/.bin" for folder in scope.folders]


def _scripts_in(folder: str, read: Read) -> dict[str, str]:
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
        package = json.loads((read(f"{folder}package.json") or "").removeprefix("\ufeff"))
        return {name: str(line) for name, line in package["scripts"].items()}
    return {}


def _is_called(script: str, words: Set[str]) -> bool:
    """Its pre and post scripts run with a script."""
    name = re.sub(r"^(?:pre|post)", "", script)
    return script in words or name in words or (name == "test" and "t" in words)


def _jest(output: str) -> list[Tally]:
    tallies = []
    for files, tests in (map(counts_in, summary) for summary in _JEST.findall(output)):
        unloaded = 0 if tests["failed"] else files["failed"]
        tallies.append(tally_from(tests["passed"], tests["failed"], tests["skipped"], unloaded))
    return tallies


def _mocha(output: str) -> list[Tally]:
    summaries = (counts_in("".join(lines)) for lines in _MOCHA.findall(output))
    return [tally_from(counts["passing"], counts["failing"], counts["pending"]) for counts in summaries]


def _node(output: str) -> list[Tally]:
    tallies = []
    for block in _NODE.findall(output):
        counts = Counter({word: int(number) for word, number in re.findall(r"(\w+) (\d{1,9})$", block, re.M)})
        tallies.append(
            tally_from(counts["pass"], counts["fail"] + counts["cancelled"], counts["skipped"] + counts["todo"])
        )
    return tallies


def _tap(output: str) -> list[Tally]:
    lines = re.findall(r"^(not )?ok \d+(?:.*# *(SKIP|TODO))?", output, re.M | re.I)
    skipped = sum(1 for _, directive in lines if directive)
    failed = sum(1 for denial, directive in lines if denial and not directive)
    return [tally_from(len(lines) - skipped - failed, failed, skipped)] if lines else []
