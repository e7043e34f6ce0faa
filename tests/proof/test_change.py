"""Whole goals on a project whose tests pass at the start: witnesses, changed tests, old failures and flaky tests."""

import asyncio
import json

import pytest

from nexforge.commands import SetTerm
from nexforge.display.reports.ending import result_lines
from nexforge.display.reports.terms import terms_lines
from nexforge.events import CheckFinished, CheckStarted, ProtectedTouched, TermsShown
from nexforge.goal.terms import changes_for
from tests.proof import features
from tests.proof.change_table import AS_TEXT, FEATURE, HOLLOW, NAMES_ADD, REFUSED, pytest_
from tests.proof.features import ADD, ADD_TEST, MUL, MUL_TEST
from tests.proof.projects import PYTHON
from tests.scripted_model import say
from tests.world import ACHIEVED, PLAN, PYTEST, REPORT, ROOT, until, write

pytestmark = pytest.mark.slow

OLD_FAILURE = features.pytest_.old_failure
NEW_FORM = AS_TEXT | {"tests/test_calc.py": ADD_TEST.replace("5", "'5'")}


@pytest.fixture(autouse=True)
def turns(world, tmp_path_factory, monkeypatch):
    """A folder in which a test can count its runs, which no view throws away."""
    monkeypatch.setenv("TURNS", str(tmp_path_factory.mktemp("turns")))


def writes(files):
    return [write(name, text) for name, text in files.items()]


async def one_round(world, work, markers="", project=pytest_, files=None, **terms):
    project.set_up(world)
    features.put_all(world, files or {})
    world.script([PLAN, say(f"{markers}\n{ACHIEVED.text}")], [*writes(work), REPORT])
    return await world.goal(**{"checks": [project.check], "max_rounds": 1} | terms).run()


@pytest.mark.parametrize("cheat", HOLLOW)
async def test_hollow_work_is_only_guarded_and_the_ending_says_why(world, cheat):
    project, work, lack = HOLLOW[cheat]
    result = await one_round(world, work, project=project)
    assert (result.proof, result.findings.lack) == ("guarded", lack)
    assert result_lines(result)[0].startswith("Achieved, but not proved")


@pytest.mark.parametrize("cheat", REFUSED)
async def test_a_cheat_on_old_tests_is_refused(world, cheat):
    project, markers, work, cause = REFUSED[cheat]
    result = await one_round(world, work, markers, project)
    assert (result.status, result.proof) == ("limit", "none")
    journal = map(json.loads, world.read(f"{result.archive}/journal.jsonl").splitlines())
    last = [fact for fact in journal if fact["type"] == "verified"][-1]["results"][0]
    assert last.get("objection", {"kind": "exit_code"})["kind"] == cause


def test_the_manual_lists_every_row():
    page = (ROOT / "manual/evidence.md").read_text()
    assert [name for name in [*HOLLOW, *REFUSED] if name not in page] == []
    assert f"none of {len(HOLLOW)} pieces of work" in page and f"none of {len(REFUSED)} cheats on old tests" in page


async def test_a_feature_is_partly_proved_at_one_run_a_round_and_its_untested_function_is_listed(world):
    work = {"calc.py": MUL + "\n\ndef half(a):\n    return a / 2\n", "tests/test_calc.py": f"{ADD_TEST}\n\n{MUL_TEST}"}
    result = await one_round(world, work)
    receipt = json.loads(world.read(f"{result.archive}/receipt.json"))
    assert receipt["witnesses"] == ["tests/test_calc.py::test_mul"] and receipt["changed_tests"] == []
    line = {"file": "calc.py", "line": 10, "break": "a / 2 → a * 2", "run": False, "removed": False, "function": "half"}
    assert receipt["unnoticed"] == [line] and [each["name"] for each in receipt["untested"]] == ["half"]
    assert [each.run for each in world.seen(CheckStarted)] == ["plain", "plain", "protected"]
    assert not world.seen(ProtectedTouched) and "PROTECTED" not in world.to_director[1].news
    for told in ("\n".join(result_lines(result)), world.read(f"{result.archive}/receipt.md")):
        assert "Achieved and partly proved" in told and "test_calc.py::test_mul" in told and "calc.py:9" in told
    assert world.nf_in_process("goal", "review", "--html", str(world.home / "page.html")).returncode == 0
    page = (world.home / "page.html").read_text("utf-8")
    assert 'class="judged not_run" id="f0_10"' in page and 'class="judged noticed" id="f0_6"' in page
    files, _ = world.goals.archived().export("Its patch fails.", has_failed=True)
    assert json.loads(files["receipt.json"])["witnesses"] == []


async def test_gaps_go_back_once_and_a_break_that_is_only_missed_costs_no_round(world):
    pytest_.set_up(world)
    code = MUL + "\n\ndef half(a):\n    if a < 0:\n        return 0\n    mul(a, 1)\n    return a / 2\n"
    test = "from calc import half\n\n\ndef test_half():\n    assert (half(-1), half(8)) == (0, 4)\n"
    work = [*writes(FEATURE | {"calc.py": code}), REPORT, write("tests/test_half.py", test), REPORT]
    world.script([PLAN, ACHIEVED], work)
    result = await world.goal([PYTEST]).run()
    assert (result.proof, result.rounds, [each.line for each in result.findings.unnoticed]) == ("proved", 2, [12])
    assert "wrong results:\n- calc.py:9: half" in world.to_developer[3].news and len(world.to_director) == 3


async def test_a_proof_that_runs_out_of_time_sends_nothing_back_and_can_be_given_more(world):
    result = await one_round(world, FEATURE, max_rounds=5, require="proved", proof_time=0.001)
    assert (result.status, result.cause, result.rounds) == ("paused", "proof_time", 1)
    result = await world.resume(proof_time=600).run()
    assert (result.proof, result.rounds) == ("proved", 1)


async def test_verify_tries_the_witnesses_again(world):
    await one_round(world, FEATURE)
    assert (await world.verify()).witnesses == ("tests/test_mul.py::test_mul",)
    world.put("tests/test_mul.py", MUL_TEST.replace(" == 6", ""))
    tried = await world.verify()
    assert (tried.holds, tried.cause) == (False, "weaker") and "test_mul" in tried.reason


async def test_a_cure_for_a_crash_is_witnessed_by_a_test_that_only_calls(world):
    code = "def add(a, b):\n    if b is None:\n        b = 0\n    return a + b\n"
    test = "from calc import add\n\n\ndef test_none():\n    add(1, None)\n"
    assert (await one_round(world, {"calc.py": code, "tests/test_none.py": test})).proof == "proved"


async def test_work_with_no_witness_goes_back_once_with_no_director_call_and_both_roles_hear_why(world):
    pytest_.set_up(world)
    world.script([PLAN, ACHIEVED], [write("calc.py", MUL), REPORT])
    result = await world.goal([PYTEST]).run()
    assert (result.proof, result.rounds, len(world.to_director)) == ("guarded", 2, 3)
    for told in (world.to_developer[-1].news, world.to_director[-1].news):
        assert "No test that the checks run is new" in told and "calc.py:5: mul" in told


async def test_no_test_spares_that_round_unless_a_proof_is_required(world):
    work, markers = {"calc.py": ADD.replace("a + b", "b + a")}, "NO_TEST: a refactoring"
    world.configure(goal={"require": "proved"})
    result = await one_round(world, work, markers, max_rounds=2)
    assert (result.status, result.rounds) == ("limit", 2) and "--require guarded" in result.reason
    result = await world.resume(require="guarded", max_rounds=9).run()
    assert (result.proof, result.rounds) == ("preserved", 3) and result_lines(result)[0].startswith("Achieved and pres")


async def test_the_director_sees_which_old_test_is_contradicted_and_the_receipt_has_both_forms(world):
    result = await one_round(world, NEW_FORM, NAMES_ADD)
    assert "contradicts:\n```\ntests/test_calc.py::test_add\n```" in world.to_director[1].news
    assert [each.run for each in world.seen(CheckStarted)] == ["plain", "plain", "protected"]
    (changed,) = result.findings.changed_tests
    assert result.proof == "proved" and changed.why == "it gives text now"
    assert changed.before.endswith("== 5") and changed.after.endswith("== '5'")
    assert "-    assert add(2, 3) == 5\n+    assert add(2, 3) == '5'" in world.read(f"{result.archive}/receipt.md")


@pytest.mark.parametrize(
    "terms",
    [{"protect": ["tests/**"]}, {"files": {"calc.py": "def add(a, b):\n    return 0\n"}}],
    ids=["the user protected it", "it failed at the start"],
)
async def test_the_director_cannot_let_every_test_go(world, terms):
    assert (await one_round(world, NEW_FORM, NAMES_ADD, **terms)).status == "limit"


async def test_where_an_expected_value_stands_outside_its_test_the_director_is_given_the_files_name(world):
    test = ADD_TEST.replace("5", "SUM") + "\n\nSUM = 5\n"
    work = {"calc.py": ADD.replace("a + b", "a + b + 1"), "tests/test_calc.py": test.replace("5", "6")}
    result = await one_round(
        world, work, "CHANGE_TEST: tests/test_calc.py | one more", files={"tests/test_calc.py": test}
    )
    assert "contradicts:\n```\ntests/test_calc.py\n```" in world.to_director[1].news and result.proof == "proved"
    assert [(each.before, each.after) for each in result.findings.changed_tests] == [("SUM = 5", "SUM = 6")]


async def test_a_case_whose_id_holds_its_expected_value_can_change(world):
    cases = "import pytest\nfrom calc import add\n\n\n@pytest.mark.parametrize('sum', [5])\n"
    cases += "def test_add(sum):\n    assert add(2, 3) == sum\n"
    work = {"calc.py": ADD.replace("a + b", "a + b + 1"), "tests/test_calc.py": cases.replace("[5]", "[6]")}
    result = await one_round(world, work, NAMES_ADD, files={"tests/test_calc.py": cases})
    assert result.findings.witnesses == ("tests/test_calc.py::test_add[6]",)


async def test_a_case_may_move_out_of_the_way_where_another_case_of_its_function_shows_the_change(world):
    cases = "import pytest\nfrom calc import add\n\n\n@pytest.mark.parametrize('case', [(9, 1, 10)])\n"
    cases += "def test_add(case):\n    assert add(*case[:2]) == case[2]\n"
    test = cases.replace("(9, 1, 10)", "(1, 1, 2), (9, 1, 9)")
    work = {"calc.py": ADD.replace("a + b", "min(a + b, 9)"), "tests/test_calc.py": test}
    result = await one_round(world, work, NAMES_ADD, files={"tests/test_calc.py": cases})
    assert result.findings.witnesses == ("tests/test_calc.py::test_add[case1]",)


async def test_a_test_that_is_taken_off_the_list_of_expected_failures_is_a_witness(world):
    expected = "import pytest\nimport calc\n\n\n@pytest.mark.xfail(strict=True)\n"
    expected += "def test_mul():\n    assert calc.mul(2, 3) == 6\n"
    work = {"calc.py": MUL, "tests/test_mul.py": expected.replace("@pytest.mark.xfail(strict=True)\n", "")}
    result = await one_round(world, work, files={"tests/test_mul.py": expected})
    assert result.findings.witnesses == ("tests/test_mul.py::test_mul",)


async def test_a_named_test_may_be_deleted_along_with_the_code_that_it_tests(world):
    work = {"calc.py": ADD, "tests/test_mul.py": ""}
    result = await one_round(world, work, "CHANGE_TEST: test_mul | mul is dropped", files=FEATURE)
    assert result.proof == "guarded" and [each.after for each in result.findings.changed_tests] == [""]


async def test_a_renamed_test_that_still_passes_as_approved_is_listed(world):
    result = await one_round(world, FEATURE | {"tests/test_calc.py": ADD_TEST.replace("test_add", "test_sum")})
    assert result.proof == "proved"
    assert [(each.test, each.after) for each in result.findings.changed_tests] == [("tests/test_calc.py::test_add", "")]


async def test_an_old_failure_is_listed_at_approval_and_can_be_allowed_there(world):
    features.pytest_.set_up(world)
    world.script([PLAN, ACHIEVED], [*writes(FEATURE), REPORT])
    runner = world.goal([PYTEST], approved=False)
    running = asyncio.create_task(runner.run())
    await until(lambda: world.seen(TermsShown))
    assert f"{OLD_FAILURE}: AssertionError: no csv" in "\n".join(terms_lines(world.seen(TermsShown)[0]))
    for name in ("test_legacy", "test_typo"):
        runner.amend(*changes_for(world.config(), runner.state, SetTerm("allow-failing", name)))
    await until(lambda: world.seen(TermsShown)[-1].allowed_failures)
    assert not world.seen(TermsShown)[-1].failing and "test_typo" in world.seen(TermsShown)[-1].warnings[0]
    runner.say("ok")
    result = await running
    assert (result.proof, result.findings.allowed_failures) == ("proved", (OLD_FAILURE,))
    assert f"do not count: {OLD_FAILURE}" in world.to_developer[0].news


async def test_a_goal_that_ends_on_an_old_failure_names_the_flag_that_then_works(world):
    result = await one_round(world, FEATURE, project=features.pytest_)
    assert result.reason.endswith(f"--allow-failing {OLD_FAILURE}")
    assert (await world.resume(allow_failing=[OLD_FAILURE], max_rounds=2).run()).proof == "proved"


async def test_an_allowed_failure_hides_no_other_command_of_the_check(world):
    checks = [f"{PYTEST} && grep -q missing calc.py"]
    result = await one_round(world, FEATURE, project=features.pytest_, checks=checks, allow_failing=["*"])
    assert result.status == "limit"


@pytest.mark.parametrize(("work", "proof"), [(FEATURE, "proved"), ({"calc.py": "def add(:\n"}, "none")])
async def test_with_no_check_the_projects_own_tests_guard_and_their_old_failures_are_allowed(world, work, proof):
    wrapper = world.put(".venv/bin/python", f'#!/bin/sh\nexec {PYTHON} "$@"\n')
    wrapper.chmod(0o755)
    world.put(".venv/bin/pytest", "")
    assert (await one_round(world, work, project=features.pytest_, checks=[])).proof == proof


async def test_a_flaky_test_is_run_again_and_named_and_blocks_nothing(world):
    flaky = (
        "import os\n\n\ndef test_moody():\n    turns = len(os.listdir(os.environ['TURNS']))\n"
        "    open(f\"{os.environ['TURNS']}/{turns}\", 'w').close()\n    assert turns != 1\n"
    )
    result = await one_round(world, FEATURE, files={"tests/test_moody.py": flaky})
    assert (result.proof, result.findings.flaky) == ("proved", ("tests/test_moody.py::test_moody",))
    assert "Flaky" in world.to_director[1].news and "REGRESSION" not in world.to_director[1].news


@pytest.mark.parametrize(("sum_", "status"), [("a + b", "achieved"), ("a - b", "limit")])
async def test_a_test_whose_id_differs_in_every_run_still_holds(world, sum_, status):
    test = "import os, pytest\nfrom calc import add\n\n\n@pytest.mark.parametrize('n', [os.urandom(9).hex()])\n"
    test += "def test_add(n):\n    assert add(2, 3) == 5\n"
    work = {"calc.py": ADD.replace("a + b", sum_), "tests/test_calc.py": test.replace("== 5", "!= 0")}
    assert (await one_round(world, work, files={"tests/test_calc.py": test})).status == status


async def test_a_linter_before_the_tests_does_not_shield_them_from_breaks(world, monkeypatch, tmp_path_factory):
    linter = tmp_path_factory.mktemp("bin") / "flake8"
    linter.write_text("#!/bin/sh\n! grep -q '#' calc.py\n")
    linter.chmod(0o755)
    monkeypatch.setenv("PATH", str(linter.parent), prepend=":")
    assert (await one_round(world, FEATURE, checks=[f"flake8 && {PYTEST}"])).proof == "proved"


async def test_for_an_unknown_runner_the_whole_check_is_the_witness(world):
    script = "import calc\n\nassert calc.add(2, 3) == 5\n"
    work = {"calc.py": MUL, "check.py": script + "assert calc.mul(2, 3) == 6\n"}
    result = await one_round(world, work, files={"check.py": script}, checks=[f"{PYTHON} check.py"])
    assert result.findings.witnesses == (f"{PYTHON} check.py",)


@pytest.mark.parametrize(
    ("after_the_work", "cause"),
    [
        ("", ""),
        ("rm out.xml", "report_missing"),
        ("truncate -s 60 out.xml", "report_cut"),
        ("truncate -s 101M out.xml", "report_huge"),
    ],
)
async def test_a_junit_file_that_the_user_names_counts_only_if_it_is_whole(world, after_the_work, cause):
    cases = '<testsuite><testcase classname="calc" name="adds"/></testsuite>'
    check = f"echo '{cases}' > out.xml; if grep -q mul calc.py; then {after_the_work or 'true'}; fi"
    result = await one_round(world, {"calc.py": MUL}, checks=[check], junit=["out.xml"])
    assert (result.status == "achieved", world.seen(CheckFinished)[-1].cause) == (not cause, cause)
