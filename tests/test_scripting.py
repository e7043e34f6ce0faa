"""`nexforge.run_goal`, and what importing the package costs."""

import concurrent.futures
import signal
import subprocess
import sys
import threading

import pytest

import nexforge
from nexforge.events import Notice, RoundStarted, TermsShown
from tests.scripted_model import hang
from tests.world import ACHIEVED, CHECK, FIX, GOAL, PLAN, REPORT, RIGHT, WRONG, eventually


def test_importing_the_package_loads_nothing_else():
    script = "import sys; before = set(sys.modules); import nexforge; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "nexforge\n"


def test_every_public_name_is_there():
    assert all(getattr(nexforge, name) for name in [*nexforge.__all__, "commands", "events", "plugin"])
    assert not hasattr(nexforge, "run_gaol")


def test_it_prints_nothing_touches_no_signal_and_calls_back_in_the_callers_thread(world, monkeypatch, capfd):
    world.configure(ui={"colour": "red"})
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    monkeypatch.chdir(world.root)
    (world.root / "goal.md").write_text(GOAL)
    seen = []

    def handlers():
        return [signal.getsignal(number) for number in signal.valid_signals()]

    def note(event):
        assert threading.current_thread() is threading.main_thread() and handlers() == before
        seen.append(event)

    before = handlers()
    terms = {"checks": [CHECK], "protect": ["*.md"], "max_rounds": 4, "budget": 2, "time_limit": "1h"}
    result = nexforge.run_goal(file="goal.md", project=world.project, on_event=note, **terms)
    assert (result.status, result.proof, result.rounds) == ("achieved", "proved", 1) and seen[-1] == result
    shown = next(event for event in seen if isinstance(event, TermsShown))
    assert (shown.protect, shown.max_rounds, shown.budget_usd, shown.time_limit) == (("*.md",), 4, 2, 3600)
    assert isinstance(seen[0], Notice) and "colour" in seen[0].text and GOAL in world.to_director[0].text
    assert capfd.readouterr() == ("", "")


async def test_it_works_where_an_event_loop_is_running_and_takes_the_models_names(world):
    world.model.script("small", FIX, REPORT)
    world.model.script("large", PLAN, ACHIEVED)
    assert nexforge.run_goal(GOAL, checks=[CHECK], model="small", director="large").proof == "proved"


@pytest.mark.slow
def test_two_run_side_by_side_in_threads(world):
    (other := world.root / "other").mkdir()
    (other / "greeting.py").write_text(WRONG)
    both_have_begun = threading.Barrier(2, timeout=30)

    def develop(asked):
        return REPORT if "Changed" in asked.news else FIX

    def run(project):
        def meet(event):
            if isinstance(event, RoundStarted):
                both_have_begun.wait()

        return nexforge.run_goal(GOAL, project=project, checks=[CHECK], on_event=meet)

    world.script([lambda asked: ACHIEVED if REPORT.text in asked.news else PLAN], [develop])
    with concurrent.futures.ThreadPoolExecutor() as threads:
        assert [result.proof for result in threads.map(run, [world.project, other])] == ["proved", "proved"]
    assert (other / "greeting.py").read_text() == world.read("greeting.py") == RIGHT


def test_a_callback_that_raises_stops_the_goal_first(world):
    world.script([PLAN], [hang()])

    def fail(event):
        if isinstance(event, RoundStarted):
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        nexforge.run_goal(GOAL, checks=[CHECK], on_event=fail)
    assert [archive.status for archive in world.goals.archives()] == ["stopped"]


@pytest.mark.slow
def test_ctrl_c_stops_the_goal_and_reaches_the_caller(world):
    world.script([hang()])
    script = (
        "import nexforge, signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)\nnexforge.run_goal('Wait')"
    )
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE, text=True) as process:
        eventually(lambda: world.to_director)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[1].endswith("KeyboardInterrupt\n")
    assert [archive.status for archive in world.goals.archives()] == ["stopped"]


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [({"project": "nowhere"}, "not_found"), ({"checks": "true"}, "invalid"), ({"time_limit": "8"}, "invalid")],
)
def test_a_goal_that_cannot_start_raises(world, wrong, cause):
    with pytest.raises(nexforge.UserError) as failure:
        nexforge.run_goal(GOAL, **wrong)
    assert failure.value.cause == cause and not world.model.requests
