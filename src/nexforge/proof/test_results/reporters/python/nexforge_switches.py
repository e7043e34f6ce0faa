"""The switches of broken Python code, in whichever process runs it. `proof/breaking/switched_code.py` explains them.

The folder's file `on` has the numbers of the breaks that are on. If it has a file `reached`, each site that is reached
is noted there, as a line of JSON: the test, whether it reaches the site each time that it runs, the sites, and seconds.
"""

from __future__ import annotations

import json
import os

FOLDER = os.environ["NEXFORGE_SWITCHES"]
TEST_VARIABLE, REPEAT_VARIABLE = "NEXFORGE_TEST", "NEXFORGE_REPEAT"  # for the processes that a test starts

_REACHED = os.path.join(FOLDER, "reached")
_IS_MAPPING = os.path.exists(_REACHED)
_open, _write, _close, _getpid, _dumps = os.open, os.write, os.close, os.getpid, json.dumps  # a test may patch these
_APPEND = os.O_WRONLY | os.O_APPEND
_AS_IF_OUT_OF_TIME = 14  # SIGALRM

_on: set[int] = set()
times_broken = 0  # how often a switch has been found on
gives_up_at = 0  # a hasty trial takes so many for an endless loop
_seen: set[int] = set()  # in this test
_test = os.environ.get(TEST_VARIABLE, "")
_is_repeat = REPEAT_VARIABLE in os.environ
_runs_the_test = 0  # the process that does. It notes all of a test's sites at once, which is quicker


def on(number: int) -> bool:
    global times_broken
    if number in _on:
        times_broken += 1
        if times_broken == gives_up_at:
            os.kill(_getpid(), _AS_IF_OUT_OF_TIME)
        return True
    if _IS_MAPPING and number not in _seen:
        _seen.add(number)
        if _getpid() != _runs_the_test:
            _note([number], 0)
    return False


def turn_off() -> None:
    """In this process, and in those that it starts."""
    os.unlink(os.path.join(FOLDER, "on"))
    open(os.path.join(FOLDER, "on"), "w").close()
    _on.clear()


def read_which_are_on() -> None:
    with open(os.path.join(FOLDER, "on"), encoding="ascii") as file:
        numbers = file.read().split()
    _on.clear()
    _on.update(map(int, numbers))


def begin_test(test_id: str, is_repeat: bool = False) -> None:
    global _test, _runs_the_test, _is_repeat
    _test, _runs_the_test, _is_repeat = test_id, _getpid(), is_repeat
    if is_repeat:
        os.environ[REPEAT_VARIABLE] = "1"
    os.environ[TEST_VARIABLE] = test_id.replace("\0", "")
    _seen.clear()


def end_test(seconds: float) -> set[int]:
    """Returns the sites that it reached."""
    global _test, _runs_the_test
    sites = set(_seen)
    _note(list(sites), seconds)
    _test, _runs_the_test = "", 0
    os.environ.pop(TEST_VARIABLE, None)
    _seen.clear()
    return sites


def _note(sites: list[int], seconds: float) -> None:
    file = _open(_REACHED, _APPEND)
    _write(file, _dumps([_test, _is_repeat, sites, seconds]).encode() + b"\n")
    _close(file)


read_which_are_on()
