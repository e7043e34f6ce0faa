"""Each changed line's verdict, with the real test runners."""

import pytest

from nexforge import Terms
from nexforge.events import CheckStarted
from nexforge.proof.lines import runners
from nexforge.snapshots import view
from tests.parts import need
from tests.proof.change_table import FEATURE, pytest_
from tests.proof.features import ADD, ADD_TEST, FEATURES, MUL, MUL_TEST, WARM, put_all

pytestmark = pytest.mark.slow

# In each, one branch is never taken, one call is made for nothing, and the last function has no test.
MORE_OF_A_SCRIPT = """\
{export}mul = (a, b) => {{
  const seen = [];
  if (a < 0) {{
    return 0;
  }}
  seen.push(a);
  return a * b;
}};
{export}half = (a) => a / 2;
"""
MORE_OF_GO = """
func Mul(a, b int) int {
	if a < 0 {
		return len("a" + name(a))
	}
	name(a)
	return a * b
}

func name(a int) string { text := "a"; return text + text }
"""
MORE_OF_PYTHON = (
    "def mul(a, b):\n    if a < 0:\n        return 0\n    abs(a)\n    return a * b\ndef half(a): return a / 2\n"
)


@pytest.fixture
def cold_breaks(monkeypatch):
    """The lines that were broken by writing the break into the file."""
    lines, run = [], runners.ColdRunner.run

    async def counted(runner, request):
        lines.extend(each.line for each in request.breaks)
        return await run(runner, request)

    monkeypatch.setattr(runners.ColdRunner, "run", counted)
    return lines


async def prove(world, work, project=pytest_, start=None):
    project.set_up(world)
    if start:
        put_all(world, start)
        world.commit_all()
    put_all(world, work)
    terms = Terms(checks=[project.check], allow_failing=["*"])
    return await world.goals.prove(terms, base="HEAD", on_event=world.events.append)


def gaps(change):
    return {each.line: each.run for each in change.unnoticed}


def untested(change):
    return [each.name.removeprefix("exports.") for each in change.untested]


@pytest.mark.parametrize("runner", WARM)
async def test_every_line_is_judged_warm_and_only_the_witness_is_confirmed_cold(world, runner, cold_breaks):
    feature = FEATURES[runner]
    name = next(name for name in feature.change if "test" not in name)
    more, expected, functions = MORE_OF_PYTHON, {5: False, 6: True, 8: False}, ["half"]
    if runner == "go":
        more, expected, functions = MORE_OF_GO, {7: False, 9: True, 13: True}, ["name"]
    elif not name.endswith(".py"):
        more = MORE_OF_A_SCRIPT.format(export="export const " if runner == "vitest" else "exports.")
        expected = {5: False, 7: True, 10: False}
    change = await prove(world, feature.change | {name: feature.start[name] + more}, feature)
    assert (change.proof, change.witnesses, untested(change)) == ("partly", (feature.witness,), functions)
    assert (gaps(change), change.lines.untried, len(cold_breaks)) == (expected, 0, 1)
    assert change.allowed_failures == (feature.old_failure,) and not change.changed_tests


SHARED = """\
import functools

RATE = 3
UNUSED = 9
calls = []


@functools.cache
def rate():
    return RATE * 2


def made_once():
    return 5


def in_a_child():
    return 7


def reset():
    calls.clear()


def count(n):
    while n:
        n -= 1
    return n
"""
SHARED_TESTS = """\
import subprocess, sys, pytest, shared


@pytest.fixture(scope="session")
def five():
    return shared.made_once()


def test_first(five):
    shared.rate()


def test_second(five):
    assert (shared.rate(), five, shared.count(2)) == (6, 5, 0)


def test_child():
    assert subprocess.check_output([sys.executable, "-c", "import shared; print(shared.in_a_child())"]).strip() == b"7"


def test_that_would_fail_only_if_it_ran_twice():
    shared.reset()
    shared.calls.append(1)
    assert shared.calls == [1]
"""


async def test_what_runs_once_or_elsewhere_or_for_ever_is_judged_as_a_cold_run_would(world):
    change = await prove(world, {"shared.py": SHARED, "tests/test_shared.py": SHARED_TESTS})
    assert (gaps(change), untested(change), change.lines.untried) == ({4: True, 22: True}, ["reset"], 0)


async def test_a_file_that_broken_code_leaves_behind_makes_no_later_break_noticed(world):
    code = "import os\ndef f():\n    open('left', 'w').close()\n    os.remove('left')\n    abs(1)\n    return 1\n"
    test = "import os, tidy\ndef test_f():\n    assert not os.path.exists('left')\n    assert tidy.f() == 1\n"
    change = await prove(world, {"tidy.py": code, "tests/test_tidy.py": test})
    assert 5 in gaps(change) and change.proof == "proved"


async def test_a_test_that_fails_with_switches_in_the_code_is_run_cold(world):
    test = MUL_TEST + "    assert mul.__code__.co_firstlineno == 5\n"
    change = await prove(world, FEATURE | {"tests/test_mul.py": test})
    assert (change.proof, change.lines.noticed) == ("proved", 1)


async def test_tests_that_share_a_port_do_not_fail_each_other(world):
    need("sandbox")
    code = "def f(a):\n" + "    abs(a + 1)\n" * 12 + "    return a\n"
    test = "import socket, time, port\ndef test_f():\n    with socket.create_server(('127.0.0.1', 47113)):\n"
    test += "        time.sleep(0.01)\n        assert port.f(1) == 1\n"
    change = await prove(world, {"port.py": code, "tests/test_port.py": test})
    assert (change.lines.noticed, change.lines.unnoticed) == (1, 12)


async def test_a_cure_for_a_value_that_is_not_a_function_has_a_witness(world):
    code = "exports.twice = (all) => all.map((each) => each * 2);\n"
    cured = "exports.twice = (all) => {\n  if (!all.map) all = [all];\n  return all.map((each) => each * 2);\n};\n"
    test = "require('node:test')('one', () => { require('../twice.js').twice(1) });\n"
    work = {"twice.js": cured, "test/twice.test.js": test}
    change = await prove(world, work, FEATURES["node"], start={"twice.js": code})
    assert change.witnesses == ("test/twice.test.js > one",)


async def test_tests_that_rewrite_an_ignored_file_or_write_the_same_again_are_run_once(world):
    world.put("out.xml", "")
    test = ADD_TEST + "    open('out.xml', 'a').write('x')\n    open('same.txt', 'w').write('x')\n"
    change = await prove(world, FEATURE, start={"tests/test_calc.py": test, "same.txt": "x"})
    assert change.proof == "proved" and [each.run for each in world.seen(CheckStarted)] == [
        "base",
        "plain",
        "protected",
    ]


async def test_a_project_can_be_proved_against_a_commit_with_no_files(world):
    world.drop_tests()
    world.git("init", "-q")
    world.git("commit", "-q", "--allow-empty", "-m", "Nothing yet")
    put_all(world, {"calc.py": ADD, "test_calc.py": ADD_TEST})
    change = await world.goals.prove(Terms(checks=[pytest_.check]), base="HEAD")
    assert change.witnesses == ("test_calc.py::test_add",)


async def test_examples_and_generated_code_are_named_and_hold_nothing_back(world):
    others = {"examples/show.py": ADD, "made.py": f"# @generated\n{MUL}"}
    change = await prove(world, FEATURE | others)
    assert (change.proof, sorted(change.left_out)) == ("proved", sorted(others))


async def test_where_the_real_files_are_swapped_the_verdicts_are_the_same_and_the_files_come_back(world, monkeypatch):
    monkeypatch.setattr(view, "available_sandbox", lambda: None)
    code = f"{ADD}{MORE_OF_PYTHON}"
    change = await prove(world, FEATURE | {"calc.py": code})
    assert (gaps(change), change.proof, world.read("calc.py")) == ({5: False, 6: True, 8: False}, "partly", code)
