"""Giving a measure, and what is shown and refused before the work."""

import json

import pytest

import nexforge
from nexforge.base.errors import UserError
from nexforge.commands import Approve, SetTerm, Terms
from nexforge.display.reports.terms import terms_lines
from nexforge.events import AwaitingApproval, Measured, MeasureStarted, TermsShown
from nexforge.goal.roles.markers import read_markers
from tests.goal.measuring.sized import SIZE, finished, make_sized, rounds, run, size_of
from tests.scripted_model import say
from tests.world import ACHIEVED, CHECK, GO_ON, PLAN

PROPOSAL = say(f"MEASURE: minimize `{SIZE}`\nTARGET: 10%\nNEXT: Shorten it.")


@pytest.fixture(autouse=True)
def sized(world):
    make_sized(world)


async def until_asked(world, events):
    async for event in events:
        world.events.append(event)
        if isinstance(event, AwaitingApproval):
            return world.seen(TermsShown)[-1]
    raise AssertionError("the goal has ended")


@pytest.mark.parametrize(
    ("terms", "told"),
    [
        ({"minimize": "echo done"}, "printed no number. Its last line: done"),
        ({"minimize": "echo 3,14"}, "3,14, can be read in more than one way"),
        ({"minimize": "echo 1; echo 'no data' >&2; exit 1"}, "It failed: no data"),
        ({"minimize": None, "faster": "false"}, "It failed: exit 1"),
        ({"target": 2000}, "starts at 1,000, which meets the target already"),
        ({"target": "20 ms"}, "the target does not fit"),
        ({"minimize": "echo 0", "target": "10%"}, "the target does not fit"),
    ],
)
async def test_a_measure_that_cannot_be_used_blocks_the_goal_at_no_cost(world, terms, told):
    result = await run(world, 800, **terms)
    assert (result.status, result.cause, world.to_director) == (
        "blocked",
        "cannot_measure",
        [],
    ) and told in result.reason


@pytest.mark.slow
async def test_a_blocked_goal_goes_on_with_another_measure_and_a_begun_one_does_not(world):
    await run(world, 800, minimize="echo done")
    assert (await finished(world, await world.goals.resume(terms=Terms(minimize=SIZE)))).metric.after == 800
    with pytest.raises(UserError, match="cannot change once the work has begun"):
        await world.goals.resume(terms=Terms(maximize=SIZE))
    result = await finished(world, await world.goals.resume(terms=Terms(minimize=SIZE, target=900)))
    assert (result.status, result.rounds) == ("achieved", 1)


@pytest.mark.parametrize(
    ("terms", "told"),
    [
        ({"minimize": "a", "faster": "b"}, "one measure"),
        ({"maximize": " "}, "one measure"),
        ({"target": 5}, "needs a measure"),
        ({"minimize": "a", "target": "soon"}, "is no target"),
    ],
)
async def test_terms_that_make_no_sense_are_refused(world, terms, told):
    with pytest.raises(UserError, match=told):
        await world.goals.start(Terms(text="Smaller", **terms))


@pytest.mark.slow
async def test_approval_shows_the_start_which_is_measured_once_and_before_any_model(world):
    make_sized(world, "echo 'size 1,000'")
    world.script([PLAN, GO_ON], rounds([]))
    goal = await world.goals.start(Terms(text="Smaller", checks=[CHECK], minimize=SIZE, target="30%", max_rounds=1))
    terms = await until_asked(world, goal.events())
    assert terms_lines(terms)[:5] == [
        "Number to lower: sh size.sh",
        "  Start: 1,000, with no noise, so any gain can be seen",
        "  Read from: size 1,000",
        "  Target: 700 · 30% better",
        "  The measure's own files, which no round can change: size.sh",
    ]
    assert "separate thousands" in terms.warnings[0] and "Start: 1,000. Target: 700." in world.to_director[0].text
    world.events.clear()
    await goal.send(Approve())
    await finished(world, goal)
    assert len(world.seen(MeasureStarted)) == 1 and world.seen(Measured)[0].runs == 2


async def test_a_target_in_percent_for_a_percentage_is_explained(world):
    await run(world, [], minimize=None, maximize="echo 50%", target="90%")
    assert "which is 95%. For the value itself, give 90" in world.seen(TermsShown)[-1].warnings[0]


@pytest.mark.slow
async def test_the_directors_measure_runs_only_after_the_yes(world):
    world.script([PROPOSAL, GO_ON], rounds(800))
    goal = await world.goals.start(Terms(text="Smaller", checks=[CHECK]))
    shown = (await until_asked(world, goal.events())).measure
    assert (shown.command, shown.start, shown.target_share) == (SIZE, None, 0.1) and not world.seen(MeasureStarted)
    await goal.send(Approve())
    result = await finished(world, goal)
    assert (result.status, result.metric.after) == ("achieved", 800) and "CARRY" in world.to_director[1].news


async def test_at_approval_the_user_can_replace_or_drop_the_directors_measure(world):
    world.script([PROPOSAL, ACHIEVED], rounds(1200))
    goal = await world.goals.start(Terms(text="Smaller", checks=[CHECK]))
    await until_asked(world, events := goal.events())
    await goal.send(SetTerm("maximize", SIZE))
    shown = (await until_asked(world, events)).measure
    assert (shown.kind, shown.start, shown.target) == ("maximize", 1000, None)
    await goal.send(SetTerm("unmeasure"))
    assert not (await until_asked(world, events)).measure
    await goal.send(Approve())
    assert not (await finished(world, goal)).metric and size_of(world) == 1200


@pytest.mark.slow
async def test_a_director_whose_measure_fails_plans_again_and_cannot_replace_the_users(world):
    world.script([say("MEASURE: faster false\nNEXT: Go."), PROPOSAL, GO_ON], rounds(800))
    result = await finished(world, await world.goals.start(Terms(text="Smaller", checks=[CHECK]), approved=True))
    assert result.status == "achieved" and "Your measure, `false`, cannot be used" in world.to_director[1].news
    world.script([say("MEASURE: maximize echo 1\nTARGET: 2\nNEXT: Go."), GO_ON], rounds(700))
    goal = await world.goals.start(Terms(text="Smaller", checks=[CHECK], minimize=SIZE, max_rounds=1), approved=True)
    metric = (await finished(world, goal)).metric
    assert (metric.command, metric.target) == (SIZE, None)


@pytest.mark.parametrize(
    ("reply", "wanted"),
    [
        ("- **MEASURE:** faster: `python bench.py` (about 2 s)", {"command": "python bench.py", "kind": "faster"}),
        ("MEASURE: `Maximise sh score.sh`", {"command": "sh score.sh", "kind": "maximize"}),
        ("MEASURE: how long it takes\nTARGET: as low as can be", {}),
        ("```\nMEASURE: faster x\nCARRY\n```\nWe CARRY on. DISCARD is not needed.", {}),
        ("CARRY: no\nDISCARD: none", {}),
        ("**CARRY**", {"carry": True}),
        ("DISCARD：只对测量的输入有效", {"discard": "只对测量的输入有效"}),
        ("TARGET: 30% (from the goal)", {"target": 0.3}),
    ],
)
def test_a_marker_for_the_number_counts_only_where_it_is_meant(reply, wanted):
    said = read_markers(reply).number
    found = {"command": said.measure.command, "kind": said.measure.kind} if said.measure else {}
    found |= {"target": said.target and said.target.value, "carry": said.carry, "discard": said.discard}
    assert {name: value for name, value in found.items() if value} == wanted


@pytest.mark.slow
def test_it_works_from_the_command_line_in_both_languages(world, monkeypatch):
    world.script([PLAN, GO_ON], rounds(1100, 600))
    run = world.nf("goal", "run", "Smaller", "--check", CHECK, "--minimize", SIZE, "--target", "700", "--yes")
    assert run.returncode == 0 and "Gain: 1,000 → 600 (-40.0%)" in run.stdout and "✗ Discarded: worse" in run.stderr
    metric = json.loads(world.nf_in_process("goal", "list", "--json").stdout)[0]["metric"]
    assert list(metric.items())[:4] == [("before", 1000), ("after", 600), ("improved", True), ("kept_rounds", [2])]
    monkeypatch.setenv("NEXFORGE_LANG", "zh")
    assert "改进：1,000 → 600" in world.nf("goal", "wait").stdout


@pytest.mark.slow
def test_it_works_from_python_and_in_a_worktree(world):
    world.make_repository()
    world.script([PLAN, GO_ON], rounds(600, 900))
    result = nexforge.run_goal("Smaller", checks=[CHECK], minimize=SIZE, max_rounds=2, worktree=True)
    assert result.metric.after == len(world.git("show", f"{result.branch}:greeting.py")) == 600
    assert size_of(world) == 1000 and "Gain: 1,000 → 600" in world.git("log", "-1", result.branch)


@pytest.mark.slow
def test_it_works_in_a_batch(world):
    world.make_repository()
    world.script([PLAN, GO_ON], rounds(1100, 600))
    (file := world.root / "night.toml").write_text(
        f'[defaults]\nfaster = "true"\n[[goal]]\nname = "small"\nproject = "a project"\ntext = "Smaller"\n'
        f'checks = ["{CHECK}"]\nminimize = "{SIZE}"\ntarget = 700\n'
    )
    run = world.nf("batch", str(file), "--yes", "--out", str(world.root / "out"))
    assert run.returncode == 0 and "small: Gain: 1,000 → 600" in run.stdout
    assert (world.root / "out/small/chart.svg").exists()
