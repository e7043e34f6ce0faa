"""A project with a backlog beside it, and a scripted team that tells the tickets apart by a code word."""

import json
import re
import threading

from tests.scripted_model import say
from tests.world import ACHIEVED, RIGHT, shell

QUICK = "sh check.sh"  # each ticket adds a script that must succeed, so no test runner has to start
WITHOUT_MARKERS = r"sed -i.bak '/^[<=>|]\{7\}/d' list.txt; rm -f list.txt.bak"


def own_file(name, needs=""):
    return f"echo {name} > {name}.txt; echo 'grep -q {name} {name}.txt {needs}' > tests/{name}.sh"


def shared_file(name):
    """It also settles a conflict, by keeping both sides."""
    add = f"grep -q {name} list.txt || echo {name} >> list.txt"
    return f"{WITHOUT_MARKERS}; {add}; echo 'grep -q {name} list.txt' > tests/{name}.sh"


def function(name, body, example, imports=""):
    test = f"from {name} import {name}\\n\\n\\ndef test_{name}():\\n    assert {name}({example[0]}) == {example[1]}\\n"
    return f"printf '{imports}def {name}(a):\\n    return {body}\\n' > {name}.py; printf '{test}' > test_{name}.py"


class Night:
    def __init__(self, world):
        self.world, self.work, self.verdicts, self.plans = world, {}, {}, {}
        self._meeting, self._to_meet = None, set()
        world.put("greeting.py", RIGHT)
        world.put("list.txt", "first\n")
        world.put("tests/first.sh", "true\n")
        world.put("check.sh", 'for each in tests/*.sh; do sh "$each" || { echo "$each fails"; exit 1; }; done\n')
        world.put(".gitignore", "__pycache__\n")
        world.make_repository()
        world.script([self._director], [self._developer])

    def tickets(self, **needs):
        for name, others in needs.items():
            self.put(name, f"Depends on: {others}" if others else "")

    def put(self, name, more=""):
        self.world.put(self.world.root / f"tickets/{name}.md", f"# Add {name}\n\nThe code word is {name}.\n\n{more}\n")

    def begin_together(self, *names):
        """So that they all start from one commit."""
        self._meeting, self._to_meet = threading.Barrier(len(names)), set(names)

    def words(self, *more, check=QUICK, source=("../tickets",)):
        return ["backlog", "run", *source, "--check", check, "--max-rounds", "2", "--yes", "--json", *more]

    def run(self, *more, **options):
        done = self.world.nf_in_process(*self.words(*more, **options))
        assert done.stdout, done.stderr
        self.events = [json.loads(line) for line in done.stdout.splitlines()]
        self.result, self.exit_code = self.events[-1], done.returncode
        return endings(self.result)

    def nf(self, *words):
        return self.world.nf_in_process("backlog", *words)

    @property
    def status(self):
        return json.loads(self.nf("status", "--json").stdout)

    def ticket(self, name):
        return next(each for each in self.status["tickets"] if each["name"] == name)

    @property
    def branch(self):
        return self.status["branch"]

    def titles(self):
        return self.world.git("log", "--reverse", "--format=%s", f"main..{self.branch}").splitlines()

    def file(self, name):
        return self.world.git("show", f"{self.branch}:{name}")

    def asked_about(self, name):
        return [each for each in self.world.model.requests if _word_in(each) == name]

    def _developer(self, request):
        name = _word_in(request)
        if name in self._to_meet:
            self._to_meet.remove(name)
            self._meeting.wait(30)
        if request.messages[-1]["role"] == "tool":
            return say(f"Done: {name} is there.")
        work = self.work.get(name, own_file(name))
        return shell(work(request) if callable(work) else work)

    def _director(self, request):
        name = _word_in(request)
        if not any(message["role"] == "assistant" for message in request.messages):
            return say(self.plans.get(name, "NEXT: Do the ticket."))
        return self.verdicts.get(name, lambda request: ACHIEVED)(request)


def endings(result):
    return {each["name"]: each["status"] for each in result["tickets"]}


def blocked_until(words):
    return lambda request: ACHIEVED if words in request.text else say("GOAL_BLOCKED: Commas or tabs?")


def _word_in(request):
    return re.search(r"code word is (\w+)", request.text)[1]
