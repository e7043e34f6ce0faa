"""Each real test runner, from its report to a witness. They are slow because each builds and runs several times."""

import functools

import pytest

from nexforge.commands import Terms
from nexforge.events import CheckFinished
from tests.proof.features import FEATURES, WARM, go, gradle, put_all
from tests.scripted_model import say
from tests.world import ACHIEVED, PLAN, REPORT, write

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("runner", [name for name in FEATURES if name not in WARM])
async def test_a_feature_is_proved_by_its_own_test_beside_an_old_failure_that_is_named(world, runner):
    feature = FEATURES[runner]
    feature.set_up(world)
    put_all(world, feature.change)
    terms = Terms(checks=[feature.check], allow_failing=["*"])
    change = await world.goals.prove(terms, base="HEAD", on_event=world.events.append)
    assert (change.proof, change.witnesses) == ("proved", (feature.witness,)), (change, world.seen(CheckFinished))
    assert change.allowed_failures == (feature.old_failure,) and not (change.unnoticed or change.changed_tests)


@pytest.mark.parametrize("runner", [*(name for name in FEATURES if " " not in name and name != "maven"), "gradle"])
async def test_a_test_that_fails_at_the_start_is_shown_by_its_id_with_its_reason(world, runner):
    feature = FEATURES.get(runner, gradle)
    feature.set_up(world)
    world.script([say("GOAL_BLOCKED: enough")])
    await world.goal([feature.check]).run()
    failing = world.seen(CheckFinished)[0].failing
    assert [each.test for each in failing] == [feature.old_failure], world.seen(CheckFinished)[0].output
    assert feature.reason in failing[0].reason and f"{feature.old_failure}: " in world.to_director[0].news


@pytest.mark.parametrize(
    ("named", "status"), [("TestAdd", "achieved"), ("TestOther", "limit")], ids=["named", "not named"]
)
async def test_after_a_change_of_signature_the_named_tests_new_form_stands(world, named, status):
    go.set_up(world)
    code = go.start["calc.go"].replace("a, b int", "a, b, c int").replace("a + b", "a + b + c")
    test = go.start["calc_test.go"].replace("Add(2, 3) != 5", "Add(2, 3, 1) != 6")
    review = say(f"CHANGE_TEST: {named} | it takes three\n{ACHIEVED.text}")
    world.script([PLAN, review], [write("calc.go", code), write("calc_test.go", test), REPORT])
    result = await world.goal([go.check], max_rounds=1, allow_failing=["TestLegacy"]).run()
    assert result.status == status and "```\ncalc.TestAdd\n```" in world.to_director[1].news
    if status == "achieved":
        assert result.findings.witnesses == ("calc.TestAdd",)
        assert [(each.test, "(2, 3, 1)" in each.after) for each in result.findings.changed_tests] == [
            ("calc.TestAdd", True)
        ]


@pytest.mark.parametrize("runner", ["jest", "mocha"])
async def test_tests_that_run_in_the_runners_own_process_see_only_the_checks_arguments(world, runner):
    FEATURES[runner].set_up(world)
    reading = "const words = process.argv.slice(2);\n"
    checking = 'it("reads", () => require("assert").strictEqual(words.join(), "--bail"));\n'
    world.put("test/calc.test.js", reading + checking)
    world.script([say("GOAL_BLOCKED: enough")])
    await world.goal([f"npx {runner} --bail"]).run()
    assert world.seen(CheckFinished)[0].passed, world.seen(CheckFinished)[0].output


@pytest.mark.parametrize("runner", ["jest", "vitest", "mocha", "node"])
async def test_an_error_that_broken_javascript_throws_is_no_assertion(world, runner):
    feature = FEATURES[runner]
    feature.set_up(world)
    code = '{ if (a < 0) throw new Error("negative"); return a * b; }'
    hollow = {"a * b;": f"{code};", "assert.strictEqual(calc.mul(2, 3), 6)": "calc.mul(2, 3)"}
    for name, text in feature.change.items():
        world.put(name, functools.reduce(lambda text, pair: text.replace(*pair), hollow.items(), text))
    change = await world.goals.prove(Terms(checks=[feature.check], allow_failing=["*"]), base="HEAD")
    assert (change.proof, change.lack) == ("guarded", "unnoticing")
