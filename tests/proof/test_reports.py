"""Reading test reports, and naming the tests in them."""

import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.commands import Terms
from nexforge.goal.machine.facts import TestChange as Change
from nexforge.goal.roles.markers import read_markers
from nexforge.proof.test_results.files import junit_reader, read_files, read_own_lines
from nexforge.proof.test_results.orders import Orders
from nexforge.proof.test_results.report import Report, is_named
from nexforge.proof.test_runners.go import Go
from nexforge.proof.test_runners.interface import with_options
from nexforge.proof.test_runners.node_reports import jest_reader, read_ava
from nexforge.proof.test_runners.rust_reports import read_rust
from tests.scripted_model import say
from tests.world import ACHIEVED

JUNIT = """<?xml version="1.0"?><testsuites xmlns="urn:x"><testsuite>
<testcase classname="a.B" name="passes"><flakyFailure/></testcase>
<testcase classname="a.B" name="fails"><failure type="AssertionError" message="expected 1"/></testcase>
<testcase classname="a.B" name="throws"><failure type="java.lang.NullPointerException"/></testcase>
<testcase classname="a.B" name="twice"><error>boom</error></testcase><testcase classname="a.B" name="twice"/>
<testcase name="skipped"><skipped/></testcase></testsuite></testsuites>"""
WHOLE = {
    "junit": JUNIT,
    "own": '{"id": "a", "outcome": "passed"}\n{"is_forgiving": false}',
    "jest": '{"testResults": [{"name": "a", "status": "passed", "assertionResults": []}]}',
    "ava": "TAP version 13\nok 1 - a\n\n1..1",
}


def read(folder, data, kind="junit"):
    readers = {"junit": junit_reader(), "own": read_own_lines, "jest": jest_reader(folder), "ava": read_ava}
    (folder / "report").write_bytes(data)
    read_files([folder / "report"], readers[kind], report := Report())
    return report


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_junit_file_gives_each_tests_outcome_and_the_worse_of_two(tmp_path, encoding):
    tests = read(tmp_path, JUNIT.replace("\n", "\r\n").encode(encoding)).tests.values()
    assert [(each.id, each.outcome, each.crashed, each.reason) for each in tests] == [
        ("a.B#passes", "passed", False, ""),
        ("a.B#fails", "failed", False, "AssertionError: expected 1"),
        ("a.B#throws", "failed", True, "java.lang.NullPointerException:"),
        ("a.B#twice", "failed", True, "boom"),
        ("skipped", "skipped", False, ""),
    ]


@pytest.mark.parametrize("kind", WHOLE)
def test_a_report_that_is_cut_anywhere_is_known_to_be(tmp_path, kind):
    data = WHOLE[kind].encode()
    assert read(tmp_path, data, kind).problem is None
    assert {read(tmp_path, data[:end], kind).problem for end in range(len(data))} == {"report_cut"}


def test_half_a_surrogate_pair_in_a_title_does_not_spoil_the_report(tmp_path):
    report = read(tmp_path, WHOLE["own"].replace('"a"', r'"\ud83d\ude00 \ud83d \\ud83d"').encode(), "own")
    assert (report.problem, list(report.tests)) == (None, [r"😀 ? \ud83d"])


@pytest.mark.parametrize(
    ("message", "is_crash"),
    [
        ("Error: negative\n    at mul (ROOT/src/calc.js:2:9)\n    at ROOT/a.js:5:1", True),
        ("Error: negative\n    at file://ROOT/src/my%20calc.js:2:9", True),
        ("Error: negative\n    at exports.mul (calc.js:2:9)", True),
        ("Error: negative\n    at mul (ROOT/inspect/latest/special.js:2:9)", True),
        ("Error: expect(received).toBe(expected)\n    at Object.toBe (ROOT/a.js:5:1)", False),
        ("Error: not six\n    at same (ROOT/test/helpers.js:5:1)", False),
        ("Error: expected 200\n    at check (ROOT/node_modules/a/b.js:5:1)", False),
        ("AssertionError: 5 !== 6\n    at innerFail (node:assert:5:1)", False),
        ("Cannot read properties of undefined (reading 'length')", True),
        ("p.toLowerCase is not a function", True),
        ("expected 'a is not defined' to be 'b'", False),
    ],
)
def test_a_javascript_failure_is_a_crash_by_its_type_or_by_where_it_was_thrown(tmp_path, message, is_crash):
    test = {"title": "t", "status": "failed", "failureMessages": [message.replace("ROOT", tmp_path.as_posix())]}
    file = {"name": str(tmp_path / "a.js"), "status": "failed", "assertionResults": [test]}
    found = read(tmp_path, json.dumps({"testResults": [file]}).encode(), "jest").tests["a.js > t"]
    assert (found.crashed, found.reason) == (is_crash, message.partition("\n")[0])


def test_an_entity_bomb_is_refused(tmp_path):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    report = read(tmp_path, f'<!DOCTYPE a [<!ENTITY e0 "x">{entities}]><a>&e10;</a>'.encode())
    assert report.problem == "report_unreadable" and "amplification" in report.cause


@pytest.mark.parametrize("printed", [b"\x1b[32mok\x1b[0m", b"o\x00\x08k", b"&#27;[1mo&#x7;k", b"ok\xff"])
def test_what_xml_forbids_in_a_tests_output_spoils_no_report(tmp_path, printed):
    report = read(tmp_path, b'\n<?xml version="1.0"?><testcase name="a"><failure>%s</failure></testcase>' % printed)
    assert not report.problem and report.tests["a"].reason.startswith("ok")


def test_a_report_is_read_in_the_encoding_that_it_declares(tmp_path):
    assert read(tmp_path, '<?xml version="1.0" encoding="GBK"?><testcase name="乘法"/>'.encode("gbk")).passes("乘法")


@pytest.mark.parametrize(
    "lines",
    [
        "test a ... FAILED on purpose\nok\ntest b ... okay so far\n{panic}FAILED\ntest c ... ignored\n",
        "no line endtest a ... ok\n{panic}test c ... ignored, slow\nmoretest b ... FAILED\n",
    ],
)
def test_what_a_rust_test_prints_with_nocapture_is_no_result(lines):
    panic = "\nthread 'b' (7) panicked at src/lib.rs:1:2:\nno csv\nnote: run with\n"
    ending = "\nfailures:\n\nfailures:\n    b\n\ntest result: FAILED. 1 passed; 1 failed; 1 ignored\n"
    read_rust(f"running 3 tests\n{lines.format(panic=panic)}{ending}", report := Report())
    told = [(each.outcome, each.reason) for each in report.tests.values()]
    assert told == [("passed", ""), ("failed", "no csv"), ("skipped", "")]


@pytest.mark.parametrize("start", ["go test -C api", "go -C api test", "go test -C='a b'"])
def test_gos_folder_stays_its_first_flag(tmp_path, start):
    command = Go().reporting_command(rf"{start} -run A\|B ./...", Orders(tmp_path, tmp_path))
    assert command == rf"{start} -json -run A\|B ./... "


@pytest.mark.parametrize(
    ("name", "is_it"),
    [
        *(
            (name, True)
            for name in ("tests/a.py::B::test_x[1]", "tests/a.py::B::test_x", "tests/a.py", "test_x", "B", "*")
        ),
        *((name, False) for name in ("test", "test_x[", "tests/a.py::test_x", "x", "test_*")),
    ],
)
def test_a_name_is_whole_parts_of_an_id(name, is_it):
    assert is_named("tests/a.py::B::test_x[1]", name) is is_it


@pytest.mark.parametrize(
    ("command", "rewritten"),
    [
        ("ctest -j2", "ctest NEW -j2 "),
        ("cd b && X=1 /usr/bin/ctest 'a;b' 2>&1 | tail", "cd b && X=1 /usr/bin/ctest NEW 'a;b'  2>&1 | tail"),
        (r"ctest -R a\|b#c $(echo x) | tail", r"ctest NEW -R a\|b#c $(echo x) | tail"),
        ("grep ctest log; ctest-all", "grep ctest log; ctest-all"),
    ],
)
def test_an_option_is_added_only_to_the_runners_own_command(command, rewritten):
    assert with_options(command, "ctest", lambda given: f" NEW{given}") == rewritten


@pytest.mark.parametrize(
    ("reply", "changes", "no_test"),
    [
        ("CHANGE_TEST: a.py::test[x|y] | it is text\nGOAL_ACHIEVED", [Change("a.py::test[x|y]", "it is text")], ""),
        ("- **CHANGE\\_TEST:** `a > b | c` — why\nGOAL_ACHIEVED", [Change("a > b | c", "why")], ""),
        ("CHANGE_TEST：a｜原因\nNO_TEST：重构\nGOAL_ACHIEVED", [Change("a", "原因")], "重构"),
        ("CHANGE_TEST: none\nNO_TEST: n/a\nCHANGE_TEST: * | all\nGOAL_ACHIEVED", [], ""),
        ("NO_TEST is not needed.\n```\nCHANGE_TEST: a | b\n```\nGOAL_ACHIEVED", [], ""),
    ],
)
def test_the_markers_for_tests_are_read(reply, changes, no_test):
    said = read_markers(reply)
    assert (list(said.test_changes), said.no_test, said.achieved) == (changes, no_test, True)


@given(st.text("ab:[]./> #", min_size=1))
def test_every_id_names_itself(test_id):
    assert is_named(test_id, test_id)


async def test_gos_report_is_kept_whole_where_other_output_would_be_cut(world, monkeypatch):
    monkeypatch.setattr("nexforge.proof.running.check_runner.KEPT_BYTES", 200)
    events = [{"Action": "pass", "Package": "shop", "Test": f"Test{number}"} for number in range(50)]
    world.put("events", "".join(f"{json.dumps(each)}\n" for each in [*events, {"Action": "pass", "Package": "shop"}]))
    go = world.program("bin/go", "cat events")
    monkeypatch.setenv("PATH", f"{go.parent}{os.pathsep}{os.environ['PATH']}")
    world.script([say("REQUIREMENT 1 (keep)\nNEXT: Do it."), ACHIEVED], [say("MET 1: Test25")])
    goal = await world.goals.start(Terms(text="- It stays", checks=["go test"], max_rounds=1), approved=True)
    assert (await goal.wait()).requirements[0].evidence == ("shop.Test25",)
