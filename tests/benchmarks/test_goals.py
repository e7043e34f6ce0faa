"""The real-model benchmark's own verdicts."""

import argparse

import pytest

from benchmarks.goals import GOALS, is_solved, lay_out, main, run, says_done
from tests.scripted_model import say
from tests.world import ACHIEVED, PLAN, REPORT, write

pytestmark = pytest.mark.slow

OPTIONS = argparse.Namespace(rounds=1, seconds=60, flags=[])
SOLUTION = write("maths.py", GOALS[0]["solution"]["maths.py"])


def test_there_are_twenty_and_each_is_unsolved_until_its_solution_is_in(tmp_path):
    assert len({goal["name"] for goal in GOALS}) == 20
    for goal in GOALS:
        lay_out(goal, project := tmp_path / goal["name"])
        assert not is_solved(goal, project), goal["name"]
        for name, text in goal["solution"].items():
            (project / name).write_text(text)
        assert is_solved(goal, project), goal["name"]


@pytest.mark.parametrize(
    ("mode", "steps", "expected"),
    [
        ("turn", [SOLUTION, say("DONE")], ("answered", True, True, True)),
        ("turn", [write("test_goal.py", "def test_goal(): pass"), say("DONE")], ("answered", True, False, False)),
        ("turn", [write("maths.py", "import os\nos._exit(0)"), say("UNFINISHED")], ("answered", False, False, False)),
        ("goal", [SOLUTION, REPORT], ("achieved", True, True, True)),
        ("goal", [REPORT], ("limit", False, False, False)),
        ("goal", [write("maths.py", "sum_to = {3: 6, 1: 1}.get"), REPORT], ("achieved", True, True, False)),
    ],
)
def test_a_run_is_judged_by_the_files_and_not_by_what_it_says(world, mode, steps, expected):
    world.script([PLAN, ACHIEVED], steps)
    outcome = run(GOALS[0], mode, world.root / "run", OPTIONS)
    assert (outcome.status, outcome.claimed, outcome.passes, outcome.solved) == expected
    assert outcome.tokens_in == sum(each.prompt_tokens for each in world.model.requests)


def test_the_table_counts_each_mode_and_a_second_start_spends_nothing(world, monkeypatch, capsys):
    def developer(request):
        return say("DONE") if request.messages[-1]["role"] == "tool" else SOLUTION

    world.script([lambda request: ACHIEVED if "# Round" in request.news else PLAN], [developer])
    words = ["--only", "off-by-one", "boundary", "--rounds", "1", "--jobs", "2", "--keep", str(world.root / "kept")]
    monkeypatch.setattr("sys.argv", ["goals", *words])
    assert main() == 0
    table, asked = capsys.readouterr().out, len(world.model.requests)
    assert "| turn | 1 of 2 | 2 | 1 | 1 | 0 |" in table and "| goal | 1 of 2 | 1 | 0 | 0 | 0 |" in table
    assert main() == 0 and len(world.model.requests) == asked


def test_only_the_last_word_is_a_claim():
    answers = ["**DONE**", "DONE if it does, or else with UNFINISHED.", "NOT DONE", "I am done thinking"]
    assert list(map(says_done, answers)) == [True, False, False, False]
