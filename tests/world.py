"""A user's machine: a home, a small project whose one test fails, and a scripted model on loopback."""

import asyncio
import contextlib
import importlib
import io
import json
import logging
import pkgutil
import shlex
import shutil
import subprocess
import sys
import threading
import time
import tomllib
from pathlib import Path

import psutil
import pytest
import tomlkit

from nexforge import cli
from nexforge.agent.extensions.registry import Extensions
from nexforge.agent.toolbox import Toolbox
from nexforge.base.errors import UserError
from nexforge.chat.conversation import Chat
from nexforge.chat.session_store import SessionStore
from nexforge.cli import dispatch
from nexforge.commands import Rollback, Stop, Terms
from nexforge.config.loading import load_config
from nexforge.config.places import Places
from nexforge.events import Notice
from nexforge.goal.opening import resume_goal, start_goal
from nexforge.goal.runner import RunSetup
from nexforge.goal.service import Goals
from nexforge.providers.messages import ToolCall
from nexforge.system.permissions import Permissions
from nexforge.tools.builtin import ALL_TOOLS
from nexforge.tools.workspace import Workspace
from tests.scripted_model import call, say

ROOT = Path(__file__).parent.parent
DEVELOPER, DIRECTOR = "deepseek-flash", "deepseek-v4-pro"
KEY = "sk-0123456789abcdef0123456789abcdef"
GOAL = "Make greet() greet by name"
WRONG = 'def greet(name):\n    return "Hello"\n'
RIGHT = 'def greet(name):\n    return f"Hello, {name}"\n'
TEST = 'from greeting import greet\n\n\ndef test_greet():\n    assert greet("Ada") == "Hello, Ada"\n'
PYTHON = shlex.quote(Path(sys.executable).as_posix())
PYTEST = f"{PYTHON} -m pytest -q -p no:cacheprovider"
CHECK = "grep -c 'Hello, ' greeting.py"  # as strict as the test, and much quicker
SAMPLE_SERVER = {
    "name": "sample",
    "command": sys.executable,
    "args": [str(ROOT / "tests/agent/extensions/sample_server.py")],
}

WORKER = "nexforge.goal.worker"

PLAN = say("One step: use the name.\nNEXT: Put the name in the greeting.")
GO_ON = say("NEXT: Keep going.")
ACHIEVED = say("GOAL_ACHIEVED")
FIX = call("edit_file", path="greeting.py", search='"Hello"', replace='f"Hello, {name}"')
REPORT = say("Done: it greets by name.")


def picture(size=(40, 30), colour="red", kind="PNG"):
    import PIL.Image

    file = io.BytesIO()
    PIL.Image.new("RGB", size, colour).save(file, kind)
    return file.getvalue()


def shell(command, **more):
    return call("run_shell", command=command, **more)


def write(path, content):
    return call("write_file", path=path, content=content)


def meanwhile(action, reply):
    """A step of a script, at which something else happens while the model is thinking."""

    def step(_request):
        action()
        return reply

    return step


def keep_goals_in_this_process(monkeypatch):
    """For a test of the app that patches a part of the goal, which a worker would not see."""
    open_goal = Goals.open
    monkeypatch.setattr(Goals, "open", lambda goals, opening, detach=False: open_goal(goals, opening))


async def cause_of(awaitable):
    with pytest.raises(UserError) as failure:
        await awaitable
    return failure.value.cause


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


async def until(condition, seconds=30):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.04)


@contextlib.contextmanager
def outside_the_event_loop():
    """An async test's loop stands still meanwhile, as it does for any blocking call, and so another can run."""
    loop = asyncio._get_running_loop()
    asyncio._set_running_loop(None)
    try:
        yield
    finally:
        if loop:
            asyncio.set_event_loop(loop)
            asyncio._set_running_loop(loop)


def running():
    """Each process, with its words and its folder."""
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if words := process.cmdline():
                yield process, words, Path(process.cwd())


def skipped_on_windows():
    return tomllib.loads((ROOT / "tests/windows/skipped.toml").read_text())


def has_mode(path, mode):
    """Windows has no modes. There a user's own folder keeps the others out."""
    return sys.platform == "win32" or path.stat().st_mode & 0o777 == mode


def is_left_behind(words):
    return words[-1] in (WORKER, "nexforge.backlog.worker") or Path(words[0]).stem == "sleep"


class World:
    def __init__(self, root, model):
        self.root, self.model = root, model
        self.project, self.home = root / "a project", root / ".nexforge"
        self.places = Places(self.project, self.home)
        self.events = []
        self._started = []
        self._settings = {}
        self.home.mkdir()
        self.put("greeting.py", WRONG)
        self.put("test_greeting.py", TEST)
        self.configure(network={"retry_delay": 0.01, "patience": 0.2})

    def put(self, name, content):
        file = self.project / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def program(self, path, script):
        """A shell script that can be started by its name. On Windows it gets a launcher, as npm's programs do."""
        file = self.put(path, f"#!/bin/sh\n{script}\n")
        file.chmod(0o755)
        if sys.platform == "win32":
            self.put(file.with_suffix(".cmd"), f'@"{shutil.which("sh")}" "{file}" %*\r\n')
        return file

    def read(self, name):
        return (self.project / name).read_text(encoding="utf-8")

    def has(self, name):
        return (self.project / name).exists()

    def drop_tests(self):
        """So that a goal with no check has none at all."""
        (self.project / "test_greeting.py").unlink()

    def configure(self, **tables):
        for table, values in tables.items():
            self._settings.setdefault(table, {}).update(values)
        self.places.user_config.write_text(tomlkit.dumps(self._settings), encoding="utf-8")

    def config(self):
        return load_config(self.places)

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout

    def commit_all(self):
        for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "first commit"]):
            self.git(*arguments)

    def make_repository(self):
        """With an identity of the user's, which a goal's commits need."""
        (self.root / ".gitconfig").write_text(
            "[user]\nname = test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"
        )
        self.commit_all()

    async def run(self, *work, check=CHECK, review=ACHIEVED, text=GOAL, **terms):
        """A whole goal through the door, in which the developer does this work."""
        self.script([PLAN, review], [*work, REPORT])
        goal = await self.goals.start(Terms(text=text, checks=[check], **{"max_rounds": 1, **terms}), approved=True)
        self.events += [event async for event in goal.events()]
        return goal

    def script(self, director=(), developer=()):
        for name, steps in ((DIRECTOR, director), (DEVELOPER, developer)):
            if steps:
                self.model.script(name, *steps)

    @property
    def to_director(self):
        return self.model.asked(DIRECTOR)

    @property
    def to_developer(self):
        return self.model.asked(DEVELOPER)

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    async def use(self, tool, /, **arguments):
        """What the model is told of this call."""
        config = self.config()
        workspace = Workspace(self.places, config.keys, permissions=Permissions.of(config))
        toolbox = Toolbox(ALL_TOOLS, workspace, "developer", self.events.append)
        return (await toolbox.run(ToolCall("1", tool, json.dumps(arguments)))).text

    @contextlib.asynccontextmanager
    async def chat(self, mode="auto", answer="yes", session=None):
        """`answer` is the user's, to every approval."""

        async def ask(proposal):
            self.events.append(proposal)
            return answer

        config, emit = self.config(), self.events.append
        async with (
            contextlib.aclosing(Extensions(config, emit)) as extensions,
            contextlib.aclosing(Chat(config, emit, ask, session or self.sessions.new(), extensions)) as chat,
        ):
            chat.mode = mode
            yield chat

    async def told(self, chat, *calls):
        """What the model is told of each of these steps of one turn."""
        self.script(developer=[*calls, REPORT])
        assert (await chat.send("Go")).text == REPORT.text
        return [request.news for request in self.to_developer[-len(calls) :]]

    @property
    def sessions(self):
        return SessionStore(self.places, self.events.append)

    @property
    def notices(self):
        return "\n".join(notice.text for notice in self.seen(Notice))

    @property
    def goals(self):
        return Goals(self.project)

    def goal(self, checks=(CHECK,), max_rounds=10, approved=True, **terms):
        """The runner itself, for a test of the loop's inside. `goals` is the way in that the faces take."""
        terms = Terms(text=GOAL, checks=checks, max_rounds=max_rounds, **terms)
        return start_goal(RunSetup(self.config(), self.events.append, approved), terms)

    def resume(self, message="", archive=None, **terms):
        return resume_goal(RunSetup(self.config(), self.events.append), Terms(**terms), message, archive)

    async def verify(self, archive=None):
        return await self.goals.archived(archive).verify(self.events.append)

    async def roll_back(self, target):
        return (await self.goals.choose().send(Rollback(target))).text

    async def stop(self):
        await self.goals.current().send(Stop())

    def start(self, *arguments, stdin=subprocess.DEVNULL):
        command = [sys.executable, "-P", "-m", "nexforge", *arguments]
        process = subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self._started.append(process)
        return process

    def finish(self, process, stdin=None):
        out, err = (data.decode() for data in process.communicate(stdin, timeout=60))
        assert "Traceback" not in err, err
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def nf(self, *arguments, stdin=None):
        return self.finish(self.start(*arguments, stdin=subprocess.PIPE if stdin else subprocess.DEVNULL), stdin)

    def nf_in_process(self, *arguments, stdin=b""):
        """For a command that asks no model, such as one with a wrong flag. It saves a Python's start."""
        out, err = io.StringIO(), io.StringIO()
        with (
            self.put(self.root / "stdin", stdin).open() as given,
            pytest.MonkeyPatch.context() as patch,
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
            outside_the_event_loop(),
        ):
            for module in pkgutil.iter_modules(cli.__path__, f"{cli.__name__}."):
                patch.setattr(importlib.import_module(module.name), "STDOUT", out, raising=False)
            patch.setattr(sys, "stdin", given)
            # The command changes these two for the rest of its process.
            patch.setattr(threading, "excepthook", threading.excepthook)
            patch.setattr(logging.getLogger("asyncio"), "filters", [])
            exit_code = dispatch.run(list(arguments))
        return subprocess.CompletedProcess(arguments, exit_code, out.getvalue(), err.getvalue())

    def sleepers(self):
        """The `sleep` commands that run in this project."""
        return [each for each, words, folder in running() if Path(words[0]).stem == "sleep" and folder == self.project]

    def workers(self):
        """The processes of this project's detached goals."""
        return [each for each, words, folder in running() if words[-1] == WORKER and folder.is_relative_to(self.root)]

    def close(self):
        ours = [each for each, words, folder in running() if folder.is_relative_to(self.root) and is_left_behind(words)]
        for process in [*self._started, *ours]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
