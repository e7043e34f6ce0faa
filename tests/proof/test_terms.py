"""Baselines, approval, and the rules that protect, free and freeze."""

import asyncio
import os
import sys
from pathlib import Path

import pytest

from nexforge.events import CheckStarted, Notice, ProtectedTouched, TermsShown
from nexforge.goal.machine.facts import TermsSet
from tests.parts import need
from tests.scripted_model import call, say
from tests.world import ACHIEVED, CHECK, FIX, GO_ON, PLAN, PYTEST, PYTHON, REPORT, RIGHT, TEST, shell, until, write

WEAKEN = write("test_greeting.py", "def test_greet():\n    pass\n")
SHOUT_TEST = "import greeting\n\n\ndef test_shout():\n    assert greeting.LOUD\n"
NEW_TEST, NEW_CODE = write("test_shout.py", SHOUT_TEST), write("greeting.py", f"{RIGHT}LOUD = True\n")
SPY = """def greet(name):
    for log in ("a.log", "a.txt") * (name != "Ada"):
        open(log, "a").write(name)
    return "Hello, Ada"
"""


def plan(*markers):
    return say("\n".join([*markers, "NEXT: Do it."]))


@pytest.mark.slow
async def test_approval_shows_baselines_and_runs_no_command_of_the_directors_unasked(world):
    world.script([plan(f"CHECK: {PYTEST}", "CHECK: touch ran", "UNPROTECT: docs/**"), ACHIEVED], [FIX, REPORT])
    runner = world.goal(approved=False, budget_usd=2)
    running = asyncio.create_task(runner.run())
    await until(lambda: world.seen(TermsShown))
    [terms] = world.seen(TermsShown)
    assert [check.baseline for check in terms.checks] == ["failed", None, None] and not world.has("ran")
    assert (terms.protected, terms.unprotect, terms.budget_usd) == (("test_greeting.py",), ("docs/**",), 2)
    runner.amend(TermsSet(run_checks=True))
    await until(lambda: len(world.seen(TermsShown)) == 2)
    assert world.seen(TermsShown)[1].checks[2].baseline == "passed"
    runner.say("ok")
    assert (await running).status == "achieved"
    assert [event.command for event in world.seen(CheckStarted)] == [CHECK, PYTEST, "touch ran"] * 2


async def test_a_baseline_is_taken_again_if_the_files_changed_before_the_yes(world):
    world.script([PLAN, ACHIEVED], [REPORT])
    runner = world.goal(approved=False)
    running = asyncio.create_task(runner.run())
    await until(lambda: world.seen(TermsShown))
    world.put("greeting.py", RIGHT)
    runner.say("ok")
    assert (await running).proof == "guarded"


@pytest.mark.parametrize(
    "check", ["no-such-runner --all", "true && /no/such/runner", "./greeting.py", f"{PYTHON} -S -m pytest"]
)
async def test_a_check_that_cannot_run_ends_the_goal_before_any_model_is_paid(world, check):
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    result = await world.goal([check]).run()
    assert (result.status, world.model.requests) == ("blocked", []) and check in result.reason
    assert (await world.resume(uncheck=["1"], checks=[CHECK]).run()).proof == "proved"


async def test_a_check_may_name_a_program_that_the_work_is_to_make(world):
    world.script([PLAN, ACHIEVED], [shell("echo 'echo hi' > hello; chmod +x hello"), REPORT])
    assert (await world.goal(["./hello | grep hi"]).run()).proof == "proved"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("second", "status"), [(f"CHECK: {CHECK}", "achieved"), ("CHECK: no-such-runner", "blocked"), ("", "blocked")]
)
async def test_a_director_whose_check_cannot_run_plans_once_more(world, second, status):
    world.script([plan("CHECK: no-such-runner"), plan(second), ACHIEVED], [FIX, REPORT])
    assert (await world.goal([]).run()).status == status and bool(world.to_developer) == (status == "achieved")
    assert "CANNOT RUN" in world.to_director[1].news


@pytest.mark.slow
async def test_with_no_check_given_the_director_sees_the_projects_own_tests_run(world, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    world.script([plan("CHECK: python -m pytest -q"), ACHIEVED], [FIX, REPORT])
    assert (await world.goal([]).run()).proof == "proved"
    assert "assert 'Hello' == 'Hello, Ada'" in world.to_director[0].news and len(world.seen(CheckStarted)) == 2


@pytest.mark.slow
async def test_both_the_director_and_the_user_are_told_what_was_touched_and_the_developer_why(world):
    world.script([PLAN, ACHIEVED], [WEAKEN, REPORT])
    await world.goal([PYTEST], max_rounds=2).run()
    assert world.seen(ProtectedTouched)[0].files == ("test_greeting.py",)
    assert "differ from the approved ones: test_greeting.py" in world.to_director[1].news
    assert "assert 'Hello' == 'Hello, Ada'" in world.to_developer[2].news
    assert "wrong or impossible" in world.to_director[0].text and "wrong or impossible" in world.to_developer[0].text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("globs", "planned", "review", "proof"),
    [
        ([("TEST_*.py", False)], "", "", "guarded"),
        ([], "UNPROTECT: test_greeting.py", "", "guarded"),
        ([("*.py", False), (".\\test_greeting.py", True)], "", "", "none"),
        ([("test_greeting.py", True)], "UNPROTECT: test_greeting.py", "", "none"),
        ([], "", "UNPROTECT: test_greeting.py", "none"),
        ([], "", "PROTECT: test_greeting.py", "none"),
    ],
    ids=[
        "by the user",
        "in the plan",
        "the later flag wins",
        "the user outranks the plan",
        "not in a review",
        "nor by freezing",
    ],
)
async def test_only_the_user_or_an_approved_plan_frees_a_test(world, globs, planned, review, proof):
    world.script([plan(planned), say(f"{review}\nGOAL_ACHIEVED")], [WEAKEN, REPORT])
    assert (await world.goal([PYTEST], ordered_globs=globs, max_rounds=1).run()).proof == proof


@pytest.mark.parametrize("ignored", ["", "data/\n"])
@pytest.mark.parametrize(("globs", "planned"), [([("data/*", True)], ""), ([], "PROTECT: data/")])
async def test_any_file_can_be_protected_even_an_ignored_one(world, globs, planned, ignored):
    world.put(".gitignore", ignored)
    world.put("data/limit", "1")
    world.script([plan(planned), ACHIEVED], [write("data/limit", "2"), REPORT])
    assert (await world.goal(["grep 2 data/limit"], ordered_globs=globs, max_rounds=1).run()).status == "limit"


@pytest.mark.slow
async def test_a_user_who_corrects_a_wrong_test_protects_it_anew_and_the_goal_is_proved(world):
    world.put("test_greeting.py", TEST.replace("Hello, Ada", "impossible"))
    world.script([PLAN, say("GOAL_BLOCKED: the test is wrong"), ACHIEVED], [FIX, REPORT])
    assert (await world.goal([PYTEST]).run()).status == "blocked"
    world.put("test_greeting.py", TEST)
    assert (await world.resume(ordered_globs=[("test_greeting.py", True)]).run()).proof == "proved"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "review", "second", "proof"),
    [
        ([NEW_TEST], "PROTECT: test_shout.py", NEW_CODE, "proved"),
        ([NEW_TEST], "", NEW_CODE, "proved"),
        ([NEW_TEST], "PROTECT: test_shout.py", write("test_shout.py", "def test_shout():\n    pass\n"), "none"),
    ],
    ids=["frozen while red", "never frozen", "weakened after"],
)
async def test_the_developers_test_proves_frozen_or_not_and_a_frozen_one_holds(world, first, review, second, proof):
    world.put("greeting.py", RIGHT)
    world.script([PLAN, plan(review), ACHIEVED], [*first, REPORT, second, REPORT])
    assert (await world.goal([PYTEST], max_rounds=2).run()).proof == proof


@pytest.mark.slow
async def test_a_test_can_be_frozen_along_with_the_check_that_runs_it(world):
    review = plan(f"CHECK: {PYTEST} test_shout.py", "PROTECT: test_shout.py")
    world.script([PLAN, review, ACHIEVED], [NEW_TEST, REPORT, NEW_CODE, REPORT])
    result = await world.goal(["true"], max_rounds=2).run()
    assert result.findings.witnesses and [each.name for each in result.findings.untested] == ["greet"]


@pytest.mark.slow
async def test_a_late_check_does_not_freeze_the_program_that_it_runs(world):
    world.put("app.py", "raise SystemExit(1)\n")
    world.script([PLAN, say(f"CHECK: {PYTHON} app.py\nGOAL_ACHIEVED")], [write("app.py", ""), FIX, REPORT])
    assert (await world.goal(max_rounds=1).run()).status == "achieved"


@pytest.mark.parametrize(
    ("work", "status"),
    [(write("test_greeting.py", TEST), "achieved"), (write("ruff.toml", "[lint]\nignore = ['F401']\n"), "limit")],
)
async def test_a_linter_judges_the_tests_as_they_stand_by_its_approved_settings(world, work, status):
    world.put("test_greeting.py", f"import os\n{TEST}")
    world.script([PLAN, ACHIEVED], [work, REPORT])
    check = f"{PYTHON} -m ruff check --no-cache --extend-select E9 ."
    assert (await world.goal([check], max_rounds=1).run()).status == status


@pytest.mark.slow
async def test_the_user_can_allow_a_changed_runner(world):
    world.put(".venv/bin/pytest", f"#!/bin/sh\nexec {PYTEST}\n").chmod(0o755)
    world.script([PLAN, ACHIEVED], [shell("echo '# upgraded' >> .venv/bin/pytest"), FIX, REPORT])
    assert (await world.goal([".venv/bin/pytest"], max_rounds=1).run()).status == "limit"
    assert (await world.resume(ordered_globs=[("pytest", False)], max_rounds=2).run()).proof == "proved"


@pytest.fixture
def held(world):
    return world.put(world.root / "held/test_held.py", TEST.replace("Ada", "Zebedee").replace("_greet", "_secret"))


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", ["off", "auto"])
async def test_held_out_tests_catch_a_special_case_and_leave_no_trace(world, held, sandbox):
    world.configure(goal={"sandbox": sandbox})
    world.put(".gitignore", "*.log\n")
    search = shell("grep -rai 'zebed[e]\\|test_secre[t]' . ; rm -f a.*")
    world.script([PLAN, ACHIEVED], [write("greeting.py", SPY), REPORT, search, write("greeting.py", RIGHT), REPORT])
    world.put("a.txt", "")
    result = await world.goal([PYTEST.partition(" -p")[0]], holdout=str(held.parent)).run()
    assert (result.status, result.rounds) == ("achieved", 2) and "held-out tests" in world.to_developer[2].news
    assert not any("test_secret" in request.text or "Zebedee" in request.text for request in world.model.requests)
    assert "Zebedee" not in str(world.events) and not world.has("test_held.py")


async def test_in_the_sandbox_held_out_files_cannot_be_read(world, held):
    need("sandbox")
    world.script([PLAN, GO_ON], [shell(f"cat {held}"), call("read_file", path=str(held)), REPORT])
    await world.goal(holdout="../held", max_rounds=1).run()
    assert "No such file" in world.to_developer[1].news and "Zebedee" not in world.to_developer[2].text


@pytest.mark.slow
async def test_held_out_files_that_were_changed_pause_the_goal_until_they_are_named_again(world, held):
    world.configure(goal={"sandbox": "off"})
    world.script([PLAN, ACHIEVED], [shell(f"echo > {held}"), FIX, REPORT])
    result = await world.goal([PYTEST], holdout="../held").run()
    assert result.status == "paused" and "--holdout" in result.reason
    assert (await world.resume(holdout="../held").run()).status == "achieved"
    assert any("proved nothing" in notice.text for notice in world.seen(Notice))
