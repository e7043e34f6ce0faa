"""A backlog on a scripted model: its speed, the cost of landing, and kills. python -m benchmarks.backlog"""

import argparse
import contextlib
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.machine import machine
from benchmarks.rig import Row
from benchmarks.server import Say, Server, tools_in

PYTEST = f"{sys.executable} -m pytest -q"
REPLY_SECONDS = 5
BRANCH = "nf/backlog-tickets"


def work_for(number, shares_a_file):
    """A function with its test. In the shared file it also settles a conflict, the same way in any order."""
    test = f"from f{number} import f\\n\\n\\ndef test_f():\\n    assert f(2) == {number + 2}\\n"
    own = f"printf 'def f(a):\\n    return a + {number}\\n' > f{number}.py; printf '{test}' > test_f{number}.py"
    return f"{own}; (echo {number}; grep '^[0-9]' list.txt) | sort -u -o list.txt" if shares_a_file else own


def team(seconds, shares_a_file):
    def reply(body):
        time.sleep(seconds)
        messages = body["messages"]
        if "run_shell" not in tools_in(body):
            return Say("GOAL_ACHIEVED" if any(each["role"] == "assistant" for each in messages) else "NEXT: Add it.")
        if messages[-1]["role"] == "tool" and "interrupted" not in messages[-1]["content"].lower():
            return Say("Done.")
        number = int(re.search(r"Add function (\d+)", json.dumps(messages))[1])
        return Say(tool="run_shell", arguments={"command": work_for(number, shares_a_file)})

    return reply


class Night:
    def __init__(self, folder, server, needs):
        self.project, self.server = folder / "project", server
        self._variables = {"HOME": str(folder), "PATH": os.environ["PATH"], "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        self._variables |= {"NEXFORGE_BASE_URL": server.url, "NEXFORGE_API_KEY": "none"}
        (folder / ".gitconfig").write_text("[user]\nname = a\nemail = a@example.invalid\n")
        for each in (self.project, folder / "tickets"):
            each.mkdir()
        files = {"test_first.py": "def test_first():\n    pass\n", "list.txt": "0\n", ".gitignore": "__pycache__\n"}
        for name, text in files.items():
            (self.project / name).write_text(text)
        for number, other in enumerate(needs, 1):
            line = f"Depends on: {other}" if other else ""
            (folder / f"tickets/{number}.md").write_text(f"# Add function {number}\n\n{line}\n")
        for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "First"]):
            self.git(*words)

    def git(self, *words):
        return subprocess.check_output(["git", *words], cwd=self.project, env=self._variables, text=True)

    def start(self, jobs, check=PYTEST):
        words = ["backlog", "run", "../tickets", "--check", check, "--jobs", str(jobs), "--yes", "--json"]
        options = {"cwd": self.project, "env": self._variables, "stdout": subprocess.PIPE}
        return subprocess.Popen([sys.executable, "-m", "nexforge", *words], **options)

    def run(self, jobs, check=PYTEST):
        """Each event, with the time at which it came."""
        with self.start(jobs, check) as process:
            events = [(time.perf_counter(), json.loads(line)) for line in process.stdout]
        if process.returncode:
            raise RuntimeError(events[-1:])
        return events

    @property
    def outcome(self):
        return self.git("rev-parse", f"{BRANCH}^{{tree}}"), sorted(self.git("log", "--format=%s", BRANCH).splitlines())


@contextlib.contextmanager
def staged(needs, seconds=0.0, shares_a_file=False):
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name,
        Server(team(seconds, shares_a_file)) as server,
    ):
        yield Night(Path(name), server, needs)


def landings_in(events):
    """Each one's seconds at the head of the queue, without the checks' own, and its runs of the checks."""
    began, runs, in_checks, last_end, landings = {}, {}, {}, 0, []
    for at, event in events:
        name = event.get("goal")
        if event["type"] == "landing":
            began[name], runs[name], in_checks[name] = at, 0, 0
        elif event["type"] == "check_started" and name in began:
            runs[name] += 1
            in_checks[name] -= at
        elif event["type"] == "check" and name in began:
            in_checks[name] += at
        elif event["type"] == "goal_result":
            landings.append((at - max(began[name], last_end) - in_checks[name], runs[name]))
            last_end = at
    return landings


def speed():
    seconds = {}
    for jobs in (8, 1):
        with staged([None] * 16, REPLY_SECONDS) as night:
            began = time.perf_counter()
            night.run(jobs)
            seconds[jobs] = time.perf_counter() - began
    share = seconds[8] / seconds[1]
    figure = f"{seconds[8]:.0f} s of {seconds[1]:.0f} s, or {share:.2f}"
    yield Row(f"16 tickets with 8 jobs, against 1 job, at {REPLY_SECONDS} s a reply", figure, "0.25", share <= 0.25)


def landing():
    with staged([None] * 120) as night:
        landings = landings_in(night.run(jobs=2, check="ls test_first.py"))
    most = max(runs for _, runs in landings)
    yield Row("runs of the checks to land one of 120 tickets, at most", str(most), "2", most <= 2)
    checked = [seconds for seconds, runs in landings if runs]
    first, last = (statistics.median(part) for part in (checked[:20], checked[-20:]))
    figure = f"{first:.2f} s, and {last:.2f} s"
    yield Row("the rest of a landing, for the first and the last 20", figure, "within a half", last <= 1.5 * first)


def kills(count=30):
    """Every second one takes the whole tree of processes along, as a reboot does."""
    needs, moments, same = [None, None, None, 1], random.Random(37), 0
    with staged(needs, 0.1, shares_a_file=True) as night:
        began = time.perf_counter()
        night.run(jobs=3)
        whole, wanted = time.perf_counter() - began, night.outcome
    for number in range(count):
        with staged(needs, 0.1, shares_a_file=True) as night:
            with night.start(jobs=3) as process:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.communicate(timeout=moments.uniform(0.03, 0.9) * whole)
                    raise RuntimeError("It ended before the kill.")
                own = psutil.Process(process.pid)
                for each in [own, *(own.children(recursive=True) if number % 2 else [])]:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        each.kill()
            try:
                night.run(jobs=3)
                same += night.outcome == wanted
            except RuntimeError as error:
                print(f"kill {number}: {error}", file=sys.stderr)
    yield Row("kills that resume to the same files and commits", f"{same} of {count}", "all", same == count)


MEASURES = {"speed": speed, "landing": landing, "kills": kills}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    options = parser.parse_args()
    print(f"{machine()}; a scripted model\n\n| measure | figure | target | |\n|---|---|---|---|")
    for chosen in options.only:
        for row in MEASURES[chosen]():
            print(row, flush=True)
