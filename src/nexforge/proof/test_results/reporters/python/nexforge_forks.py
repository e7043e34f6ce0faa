"""Runs inside pytest or unittest, and forks it: to repeat a test for the map of lines, or to try breaks warm.

The parent runs no test while it serves. Its child answers requests until a test fails, and then gives way to a fresh
one. `proof/lines/served_runner.py` is the other end.
"""

from __future__ import annotations

import atexit
import contextlib
import gc
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

MAX_HUNG_REPEATS = 2  # then the tests are taken to need threads, which no fork has
MORE_MEMORY = 4 << 30  # that broken code may take

MAX_TRIALS_OF_A_CHILD = 200
_ASKS_FOR_FRESH, _WAS_TOLD_TO_END = 101, 102  # a child's exit codes

_switches: Any = sys.modules["nexforge_switches"]
TRIAL = os.path.join(_switches.FOLDER, "trial")  # the folder of a request's orders and its report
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
        _hung_repeats += _exit_code_of(child) is None
        return
    try:
        limit_time(1 + 5 * seconds)
        _switches.begin_test(test_id, is_repeat=True)
        repeat()
        _switches.end_test(0)
    finally:
        _exit(0)


def requests() -> Iterator[bool]:
    """Yields once for each, in a child, and tells whether that is still fresh. Only the parent gets past the end."""
    channel = os.open(os.path.join(_switches.FOLDER, "requests"), os.O_RDONLY)
    gc.freeze()  # or each child's collector would copy the whole heap
    _limit_memory()
    answer("ready")
    exit_code: int | None = 0
    while exit_code == _ASKS_FOR_FRESH or _is_asked(channel):
        child = _new_child()
        if not child:
            yield from _requests_of_child(channel)
        exit_code = _exit_code_of(child)
        if exit_code == _WAS_TOLD_TO_END:
            break
        if exit_code != _ASKS_FOR_FRESH:
            answer("hung" if exit_code is None else str(exit_code))
    atexit.register(answer, "ended")  # by then the runner has torn down what it made, such as a test database


def _requests_of_child(channel: int) -> Iterator[bool]:
    for count in range(MAX_TRIALS_OF_A_CHILD):
        _switches.read_which_are_on()
        yield count == 0
        if not _is_asked(channel):
            _exit(_WAS_TOLD_TO_END)
    leave_it_to_a_fresh_child()


def _is_asked(channel: int) -> bool:
    return os.read(channel, len("run\n")) == b"run\n"


def answer(word: str) -> None:
    limit_time(0)
    limit_busy_time(0)
    with open(os.path.join(_switches.FOLDER, "answers"), "w") as answers:
        print(word, file=answers)


def leave_it_to_a_fresh_child() -> NoReturn:
    _exit(_ASKS_FOR_FRESH)


def limit_time(seconds: float) -> None:
    """From now on. 0 is no limit."""
    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, seconds)


def limit_busy_time(seconds: float) -> None:
    """From now on. Unlike the time on the clock, it does not grow with the machine's load."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, seconds)


def leave(exit_code: int) -> NoReturn:
    """Ends a child. All that is left to tear down is the parent's."""
    _exit(exit_code)


def _new_child() -> int:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    child = int(_fork())
    if not child and sys.platform != "win32":
        os.setpgid(0, 0)
    return child


def _exit_code_of(child: int) -> int | None:
    """None if it ran out of time. Whatever it started ends with it."""
    assert sys.platform != "win32"
    _, status = os.waitpid(child, 0)
    with contextlib.suppress(OSError):
        os.killpg(child, signal.SIGKILL)
    if os.WIFEXITED(status):
        return os.WEXITSTATUS(status)
    return None if os.WTERMSIG(status) in (signal.SIGPROF, signal.SIGALRM) else 1


def _limit_memory() -> None:
    if sys.platform == "linux":
        import resource

        in_use = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (2 * in_use + MORE_MEMORY,) * 2)
