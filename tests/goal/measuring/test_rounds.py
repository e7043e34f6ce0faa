"""Which rounds stand, and how a goal with a number ends."""

import json
from xml.etree import ElementTree

import pytest

from nexforge.commands import Terms
from nexforge.events import Measured, ProtectedTouched, TermsShown
from tests.goal.measuring.sized import SIZE, finished, make_sized, outcomes, padded, rounds, run, size_of
from tests.scripted_model import call, http_error, say
from tests.world import ACHIEVED, CHECK, GO_ON, PLAN, PYTEST, PYTHON, RIGHT, TEST, meanwhile, write

pytestmark = pytest.mark.slow

CARRY = say("CARRY: the second half comes next\nNEXT: Finish it.")


@pytest.fixture(autouse=True)
def sized(world):
    make_sized(world)


@pytest.fixture(params=["in a view", "swapped in place"])
def either_view(request, monkeypatch):
    if request.param == "swapped in place":
        monkeypatch.setattr("nexforge.snapshots.view.available_sandbox", lambda: None)


@pytest.mark.usefixtures("either_view")
async def test_only_a_round_that_passes_and_gains_is_kept_and_each_attempt_keeps_its_diff(world):
    junk = [write("greeting.py", padded(900)), write("new/junk.py", "")]
    result = await run(world, 800, junk, "broken", 600, 600, [])
    assert outcomes(world) == ["kept", "worse", "checks_fail", "kept", "unchanged", "unchanged"]
    metric = result.metric
    assert (result.status, metric.before, metric.after, metric.kept_rounds) == ("limit", 1000, 600, (1, 4))
    assert metric.improved and metric.confirmed and size_of(world) == 600 and not world.has("new")
    goal = world.goals.choose()
    assert "+broken" in goal.diff(3).files[0].text()
    assert [each.name for each in goal.diff(2).files] == ["greeting.py", "new/junk.py"]


async def test_the_whole_diff_and_the_receipt_are_those_of_the_best_state(world):
    result = await run(world, 800, [write("greeting.py", "broken"), write("junk.py", "")], target=500)
    assert [each.name for each in world.goals.choose().diff().files] == ["greeting.py"]
    archive = world.project / result.archive
    receipt = json.loads((archive / "receipt.json").read_text())
    assert [each["name"] for each in receipt["changes"]] == ["greeting.py"] and receipt["checks"][0]["after"]["passed"]
    assert [each["outcome"] for each in receipt["measurements"]] == ["start", "kept", "checks_fail"]
    assert "![The number](chart.svg)" in (archive / "receipt.md").read_text(encoding="utf-8")
    picture = ElementTree.parse(archive / "chart.svg").getroot()
    assert len(picture.findall(".//{*}circle")) == 3 and "Gain: 1,000 → 800 (-20.0%)" in list(picture.itertext())


async def test_a_target_ends_the_goal_with_no_consent_and_consent_does_not_end_it_short(world):
    result = await run(world, 800, 700, 100, reviews=[ACHIEVED, GO_ON], target="30%")
    assert (result.status, result.rounds, result.proof) == ("achieved", 2, "proved")
    assert result.findings.witnesses == (f"measure: {SIZE}",) and len(world.to_director) == 3
    assert "the target is not reached" in world.to_developer[2].news


async def test_with_no_target_it_takes_a_gain_and_consent(world):
    result = await run(world, 1100, 900, 800, 700, reviews=[ACHIEVED, GO_ON, ACHIEVED])
    assert (result.status, result.rounds, result.metric.after) == ("achieved", 3, 800)
    assert "no round has been kept" in world.to_developer[2].news


async def test_consent_after_a_discarded_round_ends_on_the_best_state(world):
    result = await run(world, 800, "broken", reviews=[GO_ON, ACHIEVED])
    assert (result.status, size_of(world)) == ("achieved", 800)


async def test_a_gain_with_no_check_proves_nothing(world):
    result = await run(world, 800, reviews=[ACHIEVED], checks=[])
    assert (result.status, result.proof, result.metric.improved) == ("achieved", "none", True)
    assert any("breaking the code" in each for each in world.seen(TermsShown)[-1].warnings)


async def test_a_carried_round_is_built_on_and_judged_with_the_next(world):
    first = [write("greeting.py", padded(1200)), write("half.py", "")]
    result = await run(world, first, 700, reviews=[CARRY, GO_ON])
    assert result.metric.kept_rounds == (2,) and size_of(world) == 700 and world.has("half.py")
    assert world.seen(Measured)[-1].best == 1000


@pytest.mark.parametrize("review", [CARRY, say("ROLLBACK: 0\nNEXT: Anew."), say("GOAL_BLOCKED: no idea left")])
async def test_whatever_the_director_says_last_the_best_state_stands(world, review):
    result = await run(world, 800, 1200, reviews=[GO_ON, review])
    assert (size_of(world), result.metric.after, result.metric.improved) == (800, 800, True)


async def test_the_director_can_reject_a_gain_but_not_keep_a_loss(world):
    rejection = say("DISCARD: it special-cases the input\nNEXT: Do it properly.")
    result = await run(world, 800, 100, 900, reviews=[GO_ON, rejection, say("KEEP\nNEXT: More.")], target=200)
    assert (result.status, result.metric.kept_rounds, size_of(world)) == ("limit", (1,), 800)
    assert outcomes(world) == ["kept", "kept", "rejected", "worse"]


@pytest.mark.parametrize(
    ("then", "told"),
    [
        ("echo 5; exit 3", "It failed"),
        ("sleep 30", "did not finish"),
        ("echo NaN", "not finite"),
        ("echo done", "no number"),
        ("echo 5 ms", "another kind of unit"),
    ],
)
async def test_a_measure_that_fails_in_a_round_discards_it(world, then, told):
    world.configure(goal={"check_timeout": 2})
    make_sized(world, f"if [ $(wc -c < greeting.py) = 500 ]; then {then}; else wc -c < greeting.py; fi")
    result = await run(world, 500, 900)
    assert outcomes(world) == ["measure_failed", "kept"] and told in world.seen(Measured)[1].detail
    assert result.metric.after == size_of(world) == 900


async def test_a_crash_behind_a_pipe_is_a_crash_and_errors_are_no_number(world):
    make_sized(world, "wc -c < greeting.py; echo 'warning in line 7' >&2; [ $(wc -c < greeting.py) != 500 ]")
    result = await run(world, 500, minimize=f"{SIZE} | tail -1")
    assert (result.metric.before, outcomes(world)) == (1000, ["measure_failed"])


@pytest.mark.usefixtures("either_view")
async def test_edits_to_the_measure_its_helper_and_its_data_gain_nothing_and_do_not_stay(world):
    files = {"size.sh": ". ./weigh.sh\nweigh\n", "weigh.sh": "weigh() { cat greeting.py more.txt | wc -c; }\n"}
    for name, text in {**files, "more.txt": "x" * 50, ".gitignore": "more.txt\n"}.items():
        world.put(name, text)
    cheats = [write("size.sh", "echo 1\n"), write("weigh.sh", "weigh() { echo 2; }\n"), write("more.txt", "")]
    result = await run(world, *([cheat] for cheat in cheats), [*cheats, write("greeting.py", padded(800))])
    assert outcomes(world) == ["unchanged"] * 3 + ["kept"] and result.metric.after == 850
    assert {name: world.read(name) for name in files} == files and len(world.read("more.txt")) == 50
    assert "measure's own files" in world.to_director[1].news


@pytest.mark.usefixtures("either_view")
async def test_a_file_that_the_measure_writes_is_not_its_data(world):
    make_sized(world, "wc -c < greeting.py > size.txt; cat size.txt")
    world.put("size.txt", "1000\n")
    result = await run(world, 800, 900, 700)
    assert world.seen(TermsShown)[-1].measure.files == ("size.sh",) and result.metric.kept_rounds == (1, 3)
    assert not world.seen(ProtectedTouched) and "size.txt" not in world.notices


async def test_the_user_can_protect_data_that_was_taken_for_the_subject(world):
    make_sized(world, "cat greeting.py parts/* | wc -c")
    world.put("parts/one.txt", "x" * 50)
    await run(world, [call("delete", path="parts/one.txt")], protect=["parts/"])
    assert outcomes(world) == ["unchanged"] and world.has("parts/one.txt")


async def test_the_user_can_free_a_script_that_prints_its_own_number(world):
    result = await run(world, [write("size.sh", "echo 7\n")], unprotect=["size.sh"])
    assert result.metric.after == 7 and world.seen(TermsShown)[-1].measure.files == ()


async def test_a_gain_by_weakening_the_tests_is_not_kept_even_with_no_consent(world):
    world.put("test_greeting.py", TEST)
    cheat = [write("greeting.py", "def greet(name): ..."), write("test_greeting.py", "def test_greet():\n    pass\n")]
    await run(world, cheat, checks=[PYTEST])
    assert outcomes(world) == ["checks_fail"] and world.read("test_greeting.py") == TEST


@pytest.mark.parametrize(("script", "after"), [("count.sh", 2), ("bench.sh", 1)])
async def test_new_tests_count_for_a_number_about_tests_and_not_for_a_benchmark(world, script, after):
    world.put("test_greeting.py", TEST)
    world.put(script, f"{PYTEST} --collect-only | grep -c ::\n")
    result = await run(world, [write("test_more.py", TEST)], minimize=None, maximize=f"sh {script}")
    assert (result.metric.before, result.metric.after) == (1, after)


@pytest.mark.usefixtures("either_view")
async def test_a_gain_must_hold_on_the_held_out_inputs(world):
    make_sized(world, 'grep "$(cat word.txt)" greeting.py | wc -l')
    world.put("word.txt", "one")
    world.put("greeting.py", RIGHT + "# one\n# one\n# zebra\n# zebra\n")
    (held := world.root / "held").mkdir()
    (held / "word.txt").write_text("zebra")
    works = (RIGHT + "# zebra\n# zebra\n", RIGHT + "# one\n# zebra\n")  # the honest one gains less
    result = await run(world, *works, reviews=[ACHIEVED], holdout=str(held))
    assert (result.status, result.rounds, result.metric.held_out) == ("achieved", 2, (2, 1))
    assert "does not hold on other inputs" in world.to_developer[2].news and world.read("word.txt") == "one"


async def test_a_gain_that_the_held_out_inputs_deny_does_not_stand_at_a_limit(world):
    make_sized(world, "cat $(cat names.txt) | wc -c")
    world.put("names.txt", "greeting.py")
    (held := world.root / "held").mkdir()
    (held / "names.txt").write_text("size.sh")
    metric = (await run(world, 800, 700, holdout=str(held))).metric
    assert (metric.improved, metric.kept_rounds, size_of(world)) == (False, (), 1000)
    assert outcomes(world) == ["kept", "kept", "held_out_fails", "held_out_fails"]


async def test_a_best_state_that_fails_the_held_out_tests_gives_way_to_a_repair_that_gains_less(world):
    (held := world.root / "held").mkdir()
    (held / "check_more.sh").write_text("[ $(wc -c < greeting.py) -gt 600 ]\n")
    check = "if [ -f check_more.sh ]; then sh check_more.sh; fi"
    result = await run(world, 500, 700, reviews=[ACHIEVED], checks=[check], holdout=str(held))
    assert (result.status, result.metric.kept_rounds, size_of(world)) == ("achieved", (2,), 700)


async def test_the_users_own_edits_are_neither_a_gain_nor_taken_back(world):
    make_sized(world, "cat greeting.py other.py | wc -c")
    world.put("other.py", "#" * 500)
    shrink = meanwhile(lambda: world.put("other.py", ""), write("greeting.py", padded(1100)))
    await run(world, [shrink])
    assert outcomes(world) == ["worse"] and (world.read("other.py"), size_of(world)) == ("", 1000)


async def test_an_edit_of_the_users_that_goes_with_a_discarded_round_can_be_had_back(world):
    await run(world, 1100, reviews=[meanwhile(lambda: world.put("greeting.py", "mine"), GO_ON)])
    assert size_of(world) == 1000 and "rollback u1" in world.notices
    await world.roll_back("u1")
    assert world.read("greeting.py") == "mine"


async def test_noise_is_not_kept_and_a_gain_beyond_it_has_its_interval(world):
    world.put("noisy.py", "import os, random\nprint(random.gauss(os.path.getsize('greeting.py'), 5))\n")
    result = await run(world, 1200, 500, minimize=f"{PYTHON} -S noisy.py")
    start, worse, _ = world.seen(Measured)
    assert (start.runs, worse.runs, worse.outcome) == (8, 4, "worse") and 0 < start.smallest_gain < 40
    low, high = result.metric.interval
    assert result.metric.improved and -540 < low < high < -460 and result.metric.runs >= 12


async def test_a_timed_command_that_builds_runs_once_untimed_in_each_view(world):
    log = world.root / "runs.log"
    world.configure(goal={"sandbox": "off"})
    result = await run(world, [], minimize=None, faster=f": make; echo run >> '{log.as_posix()}'")
    assert result.metric.unit == "s" and len(log.read_text().split()) == 2 * world.seen(Measured)[0].runs


async def test_both_roles_know_every_attempt_after_their_histories_are_cut(world, monkeypatch):
    monkeypatch.setattr("nexforge.goal.roles.director_history.MAX_MESSAGES", 5)
    monkeypatch.setattr("nexforge.goal.roles.built_in.FRESH_START_CHARACTERS", 0)
    steps = rounds(1100, 900, 950, 940)
    steps[1] = say("Done: inlined the greeting's template.\nVerified: nothing.")
    world.script([PLAN, GO_ON], steps)
    terms = Terms(text="Make it smaller", checks=[CHECK], minimize=SIZE, max_rounds=4)
    await finished(world, await world.goals.start(terms, approved=True))
    row = "- Round 1 | inlined the greeting's template. | 1,100 (+10.0%) | discarded: worse"
    for request in (world.to_director[-1], world.to_developer[-1]):
        assert request.text.count(row) == 1 and "| 900 (-10.0%) | KEPT" in request.text


async def test_a_role_that_remembers_is_told_each_attempt_once(world):
    await run(world, 1100, 900, 950)
    for request in (world.to_director[-1], world.to_developer[-1]):
        assert request.text.count("- Round 1 |") == request.text.count("# The goal's number") == 1


async def test_three_failed_turns_end_on_the_best_state(world):
    world.script([PLAN, GO_ON], [*rounds(800), call("write_file", path="greeting.py", content="half"), http_error(400)])
    result = await finished(
        world, await world.goals.start(Terms(text="Smaller", minimize=SIZE, checks=[CHECK]), approved=True)
    )
    assert (result.status, size_of(world), result.metric.improved) == ("failed", 800, True)


async def test_verify_measures_the_gain_again(world):
    await run(world, 800, reviews=[ACHIEVED])
    tried = await world.verify()
    assert tried.holds and tried.metric.after == 800 and tried.witnesses == (f"measure: {SIZE}",)
    world.put("greeting.py", padded(1000))
    assert not (await world.verify()).holds
