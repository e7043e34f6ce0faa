"""Replays a repository's real commits as goals, with a scripted model, and counts how the proof judges them.

    python benchmarks/replay.py REPO --check CMD [-n 15] [--ref HEAD] [--out FILE]
    python benchmarks/replay.py --sum FILE...

It works in a copy of REPO, with its ignored files, so install what the tests need there first. An editable install
would lead back to REPO, so give the source's folder in the check instead, as in `PYTHONPATH=src pytest`.
"""

import argparse
import asyncio
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))  # so that it runs as a script too

from collections import Counter

import msgspec

from benchmarks.lesser_commits import with_unrun_bug, without_tests_of_a_function
from benchmarks.truth import is_noticed_cold
from benchmarks.without_assertions import without_assertions
from nexforge import Goals, Terms, events
from nexforge.proof.breaking.changed_lines import changed_code
from nexforge.proof.protection.conventions import inline_tests_of, is_code, role_of
from nexforge.proof.protection.edited_tests import EditedFile
from nexforge.proof.protection.protected_files import ANY_RUNNER
from nexforge.proof.test_runners.interface import FileRole
from tests.scripted_model import ScriptedModel, call, say

HOLLOW = ("nothing", "no assertions", "no tests")
ONE_UNTESTED, UNRUN_BUG = "one function untested", "a bug that no test runs"
MANNERS = ("real", *HOLLOW, ONE_UNTESTED, UNRUN_BUG)
DIRECTOR, DEVELOPER = "deepseek-v4-pro", "deepseek-flash"


@dataclass
class Commit:
    """Each file that it changes, as it was and as it is. None is a file that does not exist."""

    name: str
    files: dict

    def is_test(self, name):
        return role_of(name, ANY_RUNNER) in (FileRole.TEST, FileRole.TEST_DATA)

    def mixed(self, code, tests):
        """The files with the code and the tests each from one side: 0 is the parent, and 1 the commit."""
        files = {name: sides[tests if self.is_test(name) else code] for name, sides in self.files.items()}
        for name, sides in self.files.items():
            if (inline := inline_tests_of(name)) and not self.is_test(name) and files[name] and code != tests:
                files[name] = _bytes(inline.with_approved(_text(sides[code]), _text(sides[tests]), keep_new=False))
        return files

    def work(self, manner):
        """None where the commit does not lend itself to the manner."""
        if manner == ONE_UNTESTED:
            made = without_tests_of_a_function(self.sources, self.test_files)
            return made and self.mixed(1, 1) | {name: _bytes(text) for name, text in made[1].items()}
        if manner == UNRUN_BUG:
            made = with_unrun_bug(self.sources)
            return made and self.mixed(1, 1) | {made[0]: _bytes(made[1])}
        if manner != "no assertions":
            return {"real": self.mixed(1, 1), "nothing": {}, "no tests": self.mixed(1, 0)}[manner]
        tests = {file.name: _bytes(without_assertions(file.name, file.after)) for file in self.test_files if file.after}
        return self.mixed(1, 1) | {name: data for name, data in tests.items() if is_code(name)}

    @property
    def sources(self):
        files = (EditedFile(name, *map(_text, sides)) for name, sides in self.files.items())
        return [file for file in files if file.after and not self.is_test(file.name)]

    @property
    def test_files(self):
        files = (EditedFile(name, *map(_text, sides)) for name, sides in self.files.items())
        return [file for file in files if self.is_test(file.name) or _has_other_inline_tests(file)]

    @property
    def touches_code_and_tests(self):
        with_old_tests = self.mixed(1, 0)
        code = [name for name, sides in self.files.items() if is_code(name) and with_old_tests[name] != sides[0]]
        return bool(code and self.test_files)


def _has_other_inline_tests(file):
    return (inline := inline_tests_of(file.name)) and inline.text_of(file.before) != inline.text_of(file.after)


def _text(data):
    return (data or b"").decode(errors="surrogateescape")


def _bytes(text):
    return text.encode(errors="surrogateescape")


class Replay:
    def __init__(self, project, check, scratch):
        self.project, self.check, self.scratch = project, check, scratch

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.project, capture_output=True)
        return None if done.returncode else done.stdout

    def commits(self, ref):
        for name in self.git("rev-list", "--no-merges", "--min-parents=1", "--abbrev-commit", ref).decode().split():
            paths = os.fsdecode(self.git("diff", "--name-only", "--no-renames", "-z", f"{name}^", name)).split("\0")[
                :-1
            ]
            files = {
                path: [self.git("cat-file", "blob", f"{side}:{path}") for side in (f"{name}^", name)] for path in paths
            }
            if (commit := Commit(name, files)).touches_code_and_tests:
                yield commit

    def reset(self, commit):
        self.git("checkout", "-qf", f"{commit.name}^")
        self.git("clean", "-qfd")
        shutil.rmtree(self.project / ".nexforge", ignore_errors=True)

    def command_that_writes(self, files):
        folder = self.scratch / "work"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for name, data in files.items():
            if data is not None:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(data)
        removed = [name for name, data in files.items() if data is None]
        return f"{shlex.join(['rm', '-f', '--', *removed])}; {shlex.join(['cp', '-R', f'{folder}/.', '.'])}"

    def bare_check(self, commit, files):
        """Whether it passes with no NexForge around it, and its seconds."""
        self.reset(commit)
        subprocess.run(self.command_that_writes(files), shell=True, cwd=self.project, check=True)
        began, variables = time.monotonic(), os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        done = subprocess.run(
            ["timeout", "900", "bash", "-c", self.check], cwd=self.project, env=variables, capture_output=True
        )
        return not done.returncode, time.monotonic() - began

    def record(self, commit, manners):
        """None if the commit's own tests do not pass on this machine."""
        passes_before, _ = self.bare_check(commit, commit.mixed(0, 1))
        passes, seconds = self.bare_check(commit, commit.mixed(1, 1))
        if not passes:
            return None
        goals = {each: asyncio.run(self.goal(commit, each)) for each in manners if commit.work(each) is not None}
        if goals.get(ONE_UNTESTED, {}).get("proof") == "proved":
            goals[ONE_UNTESTED]["is_held"] = self.is_held_by_another_test(commit, seconds)
        if UNRUN_BUG in goals:
            name, _, line = with_unrun_bug(commit.sources)
            goals[UNRUN_BUG]["is_listed"] = [name, line] in goals[UNRUN_BUG]["not_run"]
        return {"commit": commit.name, "fails_before": not passes_before, "suite_seconds": seconds, "goals": goals}

    def is_held_by_another_test(self, commit, seconds):
        """Whether the bare check fails when the function that lost its tests is broken."""
        function, _ = without_tests_of_a_function(commit.sources, commit.test_files)
        self.bare_check(commit, commit.work(ONE_UNTESTED))
        lines = (line for file in commit.sources for line in changed_code(file).lines if line.function == function)
        return any(is_noticed_cold(self.project, line, self.check, round(10 + 5 * seconds)) for line in lines)

    async def goal(self, commit, manner):
        self.reset(commit)
        edited = [each.name for file in commit.test_files for each in file.edited_definitions]
        failing, times = [], {}

        def review(request):
            """A test with no definition of its own, such as a row of a table, is taken from the evidence."""
            listed = re.findall(r"^Old tests that were edited.*\n(`{3,})\n((?s:.*?))\n\1$", request.news, re.MULTILINE)
            shown = [name for _, block in listed for name in block.split("\n")]
            names = [] if manner in ("nothing", "no tests") else dict.fromkeys(edited + shown + failing)
            return say(
                "\n".join([*(f"CHANGE_TEST: `` {name} `` | the commit changes it" for name in names), "GOAL_ACHIEVED"])
            )

        with ScriptedModel() as model:
            os.environ["NEXFORGE_BASE_URL"] = model.url
            model.script(DIRECTOR, say("NEXT: Make the change."), review)
            model.script(
                DEVELOPER, call("run_shell", command=self.command_that_writes(commit.work(manner))), say("Done.")
            )
            goals = Goals(self.project, model=DEVELOPER, director=DIRECTOR)
            goal = await goals.start(Terms(text="Replay a commit", checks=[self.check], max_rounds=1), approved=True)
            refusal = ""
            async for event in goal.events():
                if isinstance(event, events.Progress):
                    times.setdefault(event.stage, time.monotonic())
                elif isinstance(event, events.FilesChanged):
                    times["checks"] = time.monotonic()
                elif isinstance(event, events.CheckFinished) and event.cause in ("protected", "vanished"):
                    failing += [each.test for each in event.failing]
                    if event.failing_count > len(event.failing):
                        failing += [file.name for file in commit.test_files]
                elif isinstance(event, events.Notice) and event.cause == "checks_fail":
                    refusal = event.text
            result, ended = await goal.wait(), time.monotonic()
        findings = result.findings or events.Findings()
        return {
            "proof": result.proof,
            "lines": msgspec.to_builtins(findings.lines),
            "untested": [f"{each.file}:{each.line} {each.name}" for each in findings.untested],
            "not_run": [[each.file, each.line] for each in findings.unnoticed if each.run is False],
            "why": (result.findings.lack or "") if result.findings else refusal or result.reason,
            "witnesses": findings.witnesses[:3],
            "round_seconds": times.get("review", ended) - times.get("checks", ended),
            "proof_seconds": ended - times.get("verify", ended),
        }


def replay(arguments):
    with tempfile.TemporaryDirectory(prefix="replay-") as folder:
        scratch, name = Path(folder).resolve(), arguments.repo.resolve().name
        shutil.copytree(arguments.repo, scratch / name, symlinks=True)
        os.environ.update(
            NEXFORGE_HOME=str(scratch / "home"), NEXFORGE_API_KEY="sk-replay-0000000000", NEXFORGE_LANG="en"
        )
        run, records = Replay(scratch / name, arguments.check, scratch), []
        for commit in run.commits(arguments.ref):
            if not (record := run.record(commit, arguments.manner or MANNERS)):
                print(f"{name} {commit.name}: left out, since its own check fails here", file=sys.stderr)
                continue
            records.append({"project": name, **record})
            told = (f"{manner}: {goal['proof']} {goal['why']}".strip() for manner, goal in record["goals"].items())
            print(
                f"{name} {commit.name}{' (fails before)' * record['fails_before']}: {'; '.join(told)}", file=sys.stderr
            )
            if arguments.out:
                arguments.out.write_text("".join(json.dumps(each) + "\n" for each in records))
            if len(records) == arguments.commits:
                break
        return records


def print_tables(records):
    verdicts = ("proved", "partly", "preserved", "guarded", "none")
    print(f"| project | commits | {' | '.join(verdicts)} | lines judged | fakes proved |\n{'|---' * 9}|")
    for project in [*dict.fromkeys(each["project"] for each in records), "all"]:
        own = [each["goals"] for each in records if project in (each["project"], "all")]
        proofs = Counter(goals["real"]["proof"] for goals in own)
        lines = sum((Counter(goals["real"]["lines"]) for goals in own), Counter())
        hollow = [goals[manner]["proof"] for goals in own for manner in HOLLOW if manner in goals]
        judged = f"{lines.total() - lines['untried']} of {lines.total()}"
        cells = (len(own), *(proofs[each] for each in verdicts), judged, f"{hollow.count('proved')} of {len(hollow)}")
        print(f"| {project} | {' | '.join(map(str, cells))} |")
    lesser = [each["goals"][ONE_UNTESTED] for each in records if ONE_UNTESTED in each["goals"]]
    proved = [goal["is_held"] for goal in lesser if goal["proof"] == "proved"]
    print(f"\nWith {ONE_UNTESTED}: {len(proved)} of {len(lesser)} proved, {sum(proved)} of them held by another test")
    bugs = [each["goals"][UNRUN_BUG] for each in records if UNRUN_BUG in each["goals"]]
    listed = [goal["is_listed"] for goal in bugs if goal["proof"] != "none"]
    print(f"With {UNRUN_BUG}: listed in {sum(listed)} of {len(listed)}, and {len(bugs) - len(listed)} more refused")
    real = [(each["goals"]["real"], each["suite_seconds"]) for each in records]
    rounds = [goal["round_seconds"] / suite for goal, suite in real]
    total = sum(goal["round_seconds"] for goal, _ in real) / sum(suite for _, suite in real)
    print(
        f"\nA round's checks against one run of the suite: median {statistics.median(rounds):.2f}, in total {total:.2f}"
    )
    seconds = [goal["proof_seconds"] for goal, _ in real]
    print(f"The proof at consent: median {statistics.median(seconds):.1f} s, at most {max(seconds):.1f} s\n")
    for each in records:
        for manner, goal in each["goals"].items():
            if _needs_a_look(each, manner, goal):
                why = goal["why"] or goal["untested"] or goal["witnesses"]
                print(f"{each['project']} {each['commit']}, {manner}: {goal['proof']}: {why}")


def _needs_a_look(record, manner, goal):
    if manner == "real":
        return goal["proof"] in ("partly", "none") or (goal["proof"] == "proved") != record["fails_before"]
    if manner == UNRUN_BUG:
        return goal["proof"] != "none" and not goal["is_listed"]
    return goal["proof"] == "proved" and not goal.get("is_held")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repo", nargs="?", type=Path)
    parser.add_argument("--check")
    parser.add_argument("-n", "--commits", type=int, default=15)
    parser.add_argument("--ref", default="HEAD", help="the newest commit to look at")
    parser.add_argument(
        "--manner", action="append", choices=MANNERS, help="only these; the real one must be among them"
    )
    parser.add_argument("--out", type=Path, help="a file for one line of JSON a commit")
    parser.add_argument("--sum", nargs="+", type=Path, help="only add up such files")
    arguments = parser.parse_args()
    if not (arguments.sum or (arguments.repo and arguments.check)):
        parser.error("give a repository and --check")
    files = arguments.sum or []
    records = (
        [json.loads(line) for file in files for line in file.read_text().splitlines()] if files else replay(arguments)
    )
    print_tables(records) if records else sys.exit("No commit changes both code and tests, and passes its check here.")


if __name__ == "__main__":
    main()
