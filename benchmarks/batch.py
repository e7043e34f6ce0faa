"""One batch with 1 job and with 16, on a scripted model that takes a second a reply: python -m benchmarks.batch"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.machine import machine
from benchmarks.server import Say, Server, tools_in

REPLY_SECONDS, REPLIES_A_GOAL, JOBS, TARGET = 1, 4, 16, 8
CHECKS = {"grep": "grep -c right answer.py", "pytest": f"{sys.executable} -m pytest -q"}
FIX = Say(tool="edit_file", arguments={"path": "answer.py", "search": "wrong", "replace": "right"})
TEST = 'from answer import ANSWER\n\n\ndef test_answer():\n    assert ANSWER == "right"\n'


def shortest_goal(body):
    """A plan, an edit, a report and a review: the least waiting that there can be for a goal's own work."""
    time.sleep(REPLY_SECONDS)
    has_spoken = any(message["role"] == "assistant" for message in body["messages"])
    if "edit_file" in tools_in(body):
        return Say("Done.") if has_spoken else FIX
    return Say("GOAL_ACHIEVED" if has_spoken else "NEXT: Correct the answer.")


def seconds_of(goals, jobs, check):
    with tempfile.TemporaryDirectory() as name, Server(shortest_goal) as server:
        folder = Path(name)
        (project := folder / "project").mkdir()
        (project / "answer.py").write_text('ANSWER = "wrong"\n')
        (project / "test_answer.py").write_text(TEST)
        variables = {"HOME": name, "PATH": os.environ["PATH"], "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        variables |= {"NEXFORGE_BASE_URL": server.url, "NEXFORGE_API_KEY": "none"}
        for words in (["init", "-q"], ["add", "-A"], ["-c", "user.name=a", "-c", "user.email=a", "commit", "-qm", "a"]):
            subprocess.run(["git", *words], cwd=project, env=variables, check=True)
        tables = "".join(f'[[goal]]\nname = "goal-{number}"\n' for number in range(goals))
        defaults = f'[defaults]\nproject = "project"\ntext = "Correct the answer."\nchecks = [{json.dumps(check)}]\n'
        (folder / "jobs.toml").write_text(defaults + tables)
        command = [sys.executable, "-m", "nexforge", "batch", "jobs.toml", "--jobs", str(jobs), "--yes", "--json"]
        began = time.perf_counter()
        subprocess.run(command, cwd=folder, env=variables, stdout=subprocess.DEVNULL, check=True)
        seconds = time.perf_counter() - began
    if len(server.asked) != goals * REPLIES_A_GOAL:
        raise RuntimeError(f"{len(server.asked)} requests were made for {goals} goals")
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--goals", type=int, default=32)
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=list(CHECKS))
    options = parser.parse_args()
    print(f"{machine()}; a scripted model; {options.goals} goals\n")
    print(f"| check | 1 job | {JOBS} jobs | faster by (target: {TARGET}) |\n|---|---|---|---|")
    for name in options.checks:
        one, many = (seconds_of(options.goals, jobs, CHECKS[name]) for jobs in (1, JOBS))
        print(f"| `{name}` | {one:.1f} s | {many:.1f} s | {one / many:.1f} times |", flush=True)


if __name__ == "__main__":
    main()
