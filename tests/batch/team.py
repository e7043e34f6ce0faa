"""A batch file beside the world's project, and models that can serve any number of goals in any order."""

import json

import tomlkit

from tests.world import ACHIEVED, CHECK, FIX, GOAL, PLAN, REPORT


def directs(request):
    return ACHIEVED if any(message["role"] == "assistant" for message in request.messages) else PLAN


def develops(request):
    return REPORT if request.messages[-1]["role"] == "tool" else FIX


def batch_file(world, *goals, **top):
    """A goal is a table, or just its name. Its text ends with its name, so that a script can tell."""
    tables = [{"name": goal} if isinstance(goal, str) else goal for goal in goals]
    defaults = {"project": world.project.name, "checks": [CHECK], "max_rounds": 3}
    tables = [{"text": f"{GOAL} <{table.get('name')}>"} | table for table in tables]
    (world.root / "jobs.toml").write_text(tomlkit.dumps({**top, "defaults": defaults, "goal": tables}))
    return str(world.root / "jobs.toml")


def words(world, *more):
    return "batch", str(world.root / "jobs.toml"), "--out", str(world.root / "out"), "--yes", "--json", *more


class Ran:
    def __init__(self, done):
        self.code, self.events = done.returncode, [json.loads(line) for line in done.stdout.splitlines()]
        assert self.events, done.stderr
        self.reports = [event for event in self.events if event["type"] == "goal_result"]
        self.ended = {report["goal"]: report for report in self.reports}
        self.statuses = {name: report["status"] for name, report in self.ended.items()}
        self.result = self.events[-1]


def run(world, *more):
    return Ran(world.nf(*words(world, *more)))


def requests_of(world, name):
    return [request for request in world.model.requests if f"<{name}>" in request.text]


def receipt_of(world, name):
    return json.loads((world.root / "out" / name / "receipt.json").read_text())


def patch_of(world, name):
    return (world.root / "out" / name / "changes.patch").read_text()
