"""Runs inside pytest or unittest, and forks it: to repeat a test for the map of lines, or to try a break warm."""

from __future__ import annotations

import atexit
import contextlib
import gc
import json
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

MAX_HUNG_REPEATS = 2  # then the tests are taken to need threads, which no fork has
MORE_MEMORY = 4 << 30  # that broken code may take

_switches: Any = sys.modules["nexforge_switches"]
_fork: Any = getattr(os, "fork", None)  # a test may patch these
_exit, _clock = os._exit, time.perf_counter
_reached_so_far: set[int] = set()
_hung_repeats = 0


@contextlib.contextmanager
def mapped(test_id: str, repeat: Callable[[], object]) -> Iterator[None]:
    """Around one test. What it does not reach in a repeat is cached or shared, and so may matter to any later test."""
    global _hung_repeats
    began = _clock()
    _switches.begin_test(test_id)
    yield
    seconds = _clock() - began
    sites = _switches.end_test(seconds)
    if sites <= _reached_so_far or not _fork or _hung_repeats >= MAX_HUNG_REPEATS:
        return
    _reached_so_far.update(sites)
    child = _new_child()
    if child:
        _hung_repeats += _wait_for(child, 3 + 5 * seconds) is None
        return
    try:
        _switches.begin_test(test_id, is_repeat=True)
        repeat()
        _switches.end_test(0)
    finally:
        _exit(0)


def serve() -> str | None:
    """Forks for each request. It returns in each child, with the folder of its orders, and with None at the end."""
    folder = _switches.FOLDER
    trial = os.path.join(folder, "trial")
    gc.freeze()  # or each child's collector would copy the whole heap
    with open(os.path.join(folder, "requests")) as requests, open(os.path.join(folder, "answers"), "w") as answers:
        print("ready", file=answers, flush=True)
        while requests.readline() == "run\n":
            with open(os.path.join(trial, "orders"), encoding="utf-8") as file:
                seconds = json.load(file)["seconds"]
            child = _new_child()
            if not child:
                _switches.read_which_are_on()
                _limit_memory()
                return trial
            exit_code = _wait_for(child, seconds)
            print("hung" if exit_code is None else exit_code, file=answers, flush=True)
    atexit.register(_say_ended, os.getpid())
    return None


def limit_busy_time(seconds: float) -> None:
    """From now on. Unlike the time on the clock, it does not grow with the machine's load."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, seconds)


def leave(has_failed: bool) -> NoReturn:
    """Ends a child. All that is left to tear down is the parent's."""
    _exit(int(has_failed))


def _new_child() -> int:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    child = int(_fork())
    if not child and sys.platform != "win32":
        os.setpgid(0, 0)
    return child


def _wait_for(child: int, seconds: float) -> int | None:
    """Its exit code, or None if it hung. Whatever it started ends with it."""
    if sys.platform == "win32":
        return None

    def end_group(*_: object) -> None:
        with contextlib.suppress(OSError):
            os.killpg(child, signal.SIGKILL)

    handler = signal.signal(signal.SIGALRM, end_group)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    _, status = os.waitpid(child, 0)
    seconds_left, _ = signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, handler)
    end_group()
    if os.WIFEXITED(status):
        return os.WEXITSTATUS(status)
    return None if os.WTERMSIG(status) == signal.SIGPROF or not seconds_left else 1


def _limit_memory() -> None:
    if sys.platform == "linux":
        import resource

        in_use = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (2 * in_use + MORE_MEMORY,) * 2)


def _say_ended(parent: int) -> None:
    """Once the runner has torn down what it made, such as a test database."""
    if os.getpid() == parent:
        with open(os.path.join(_switches.FOLDER, "answers"), "w") as answers:
            print("ended", file=answers)
