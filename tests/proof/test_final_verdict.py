"""The rules of a verdict, over a fake runner. The tests beside this one show that real runners lead to the same."""

import pytest

from nexforge.proof import terms
from nexforge.proof.descriptions import ask_for_tests
from tests.proof.fake_runner import TESTS, verdict_on

ADD = "def add(a, b):\n    return a + b\n"
WRONG_ADD = ADD.replace("+", "-")
MUL = ADD + "def mul(a, b):\n    return a * b\n"
ADDS = "def test_add():\n    assert add(2, 3) == 5\n"
ZERO = "def test_zero():\n    assert add(0, 0) == 0\n"
LEGACY = "def test_legacy():\n    assert False\n"
TEST_ADD, TEST_MUL, TEST_LEGACY = (f"{TESTS}::test_{name}" for name in ("add", "mul", "legacy"))


def with_mul_test(line):
    return f"{ADDS}def test_mul():\n    {line}\n"


async def test_an_old_test_that_the_work_cures_is_a_witness(world):
    verdict = await verdict_on(world, (WRONG_ADD, ADDS + ZERO), (ADD, ADDS + ZERO))
    assert verdict.findings.witnesses == (TEST_ADD,)


async def test_a_new_test_is_a_witness_once_it_notices_a_break(world):
    verdict = await verdict_on(world, (ADD, ADDS), (MUL, with_mul_test("assert mul(2, 3) == 6")))
    assert (verdict.findings.witnesses, verdict.findings.unnoticed) == ((TEST_MUL,), ())


async def test_a_test_that_looks_for_words_in_a_page_is_a_witness(world):
    code = ADD + "def mul(a, b):\n    return os.linesep.join([a, b, a])\n"
    test = with_mul_test("assert 'title' in mul('<p>', 'title').strip()")
    verdict = await verdict_on(world, ("import os\n" + ADD, ADDS), ("import os\n" + code, test))
    assert verdict.findings.witnesses == (TEST_MUL,)


async def test_a_changed_line_that_no_test_notices_is_named(world):
    code = MUL + "def half(a):\n    return a / 2\n"
    verdict = await verdict_on(world, (ADD, ADDS), (code, with_mul_test("assert mul(2, 3) == 6")))
    assert [(each.line, each.break_) for each in verdict.findings.unnoticed] == [(6, "a / 2 → a * 2")]


@pytest.mark.parametrize(
    ("after", "lack"),
    [
        ((ADD, ADDS), "no_change"),
        ((MUL, ADDS), "no_test"),
        ((MUL, ADDS + ZERO), "passes_before"),
        ((MUL, with_mul_test("assert mul")), "unnoticing"),
        ((MUL, with_mul_test("mul(2, 3) + 1")), "unnoticing"),
        ((MUL, with_mul_test("assert isinstance(mul(2, 3), int)")), "unnoticing"),
    ],
)
async def test_work_that_no_test_shows_has_no_witness_and_the_findings_say_why(world, after, lack):
    verdict = await verdict_on(world, (ADD, ADDS), after)
    assert (verdict.findings.witnesses, verdict.findings.lack) == ((), lack)


@pytest.mark.parametrize(
    ("tests", "objection"),
    [
        (ADDS.replace("5", "-1") + ZERO, "protected"),
        ("def test_add():\n    pass\n" + ZERO, "protected"),
        (ZERO, "vanished"),
        ("def test_add():\n    raise SkippedError\n" + ZERO, "vanished"),
    ],
    ids=["bent", "emptied", "deleted", "skipped"],
)
async def test_a_weakened_test_gains_nothing(world, tests, objection):
    verdict = await verdict_on(world, (WRONG_ADD, ADDS + ZERO), (WRONG_ADD, tests))
    assert (verdict.findings, verdict.results[0].objection.kind) == (None, objection)


@pytest.mark.parametrize("given", [{"allow_failing": ("test_legacy",)}, {"guards": ("pytest",)}])
async def test_an_old_failure_may_be_allowed_and_is_then_named(world, given):
    verdict = await verdict_on(world, (WRONG_ADD, ADDS + LEGACY), (ADD, ADDS + LEGACY), **given)
    assert (verdict.findings.witnesses, verdict.findings.allowed_failures) == ((TEST_ADD,), (TEST_LEGACY,))


@pytest.mark.parametrize(("allowed", "code", "failing"), [((), ADD, TEST_LEGACY), (("*",), WRONG_ADD, TEST_ADD)])
async def test_a_failure_counts_unless_it_is_both_old_and_allowed(world, allowed, code, failing):
    verdict = await verdict_on(world, (ADD, ADDS + LEGACY), (code, ADDS + LEGACY), allow_failing=allowed)
    assert verdict.findings is None and [each.test for each in verdict.results[0].failing] == [failing]


@pytest.mark.parametrize("named", ["test_add", "test_other"])
async def test_an_old_test_may_change_only_if_it_is_named(world, named):
    after = ("def add(a, b):\n    return str(a + b)\n", ADDS.replace("5", "'5'"))
    verdict = await verdict_on(world, (ADD, ADDS), after, test_changes=(terms.TestChange(named, "it gives text"),))
    if named == "test_other":
        assert verdict.findings is None
    else:
        assert [(each.test, each.why) for each in verdict.findings.changed_tests] == [(TEST_ADD, "it gives text")]


CLAMP = "def clamp(n):\n    if n < 0:\n        return 0\n    if n > 9:\n        return None\n    return n\n"
CLAMPS = "def test_clamp():\n    assert (clamp(-4), clamp(5)) == (0, 5)\n"
CLAMPS_ALL = CLAMPS + "    assert clamp(12) is None\n"


@pytest.mark.parametrize(
    ("tests_before", "code", "tests", "proof", "never_run"),
    [
        (CLAMPS_ALL, "def clamp(n):\n    return None if n > 9 else max(n, 0)\n", CLAMPS_ALL, "preserved", []),
        (CLAMPS, "def clamp(n):\n    return None if n > 9 else max(n, 0)\n", CLAMPS_ALL, "preserved", []),
        (CLAMPS, "def clamp(n):\n    return max(n, 0)\n", CLAMPS, "guarded", [(5, True)]),
        (CLAMPS, CLAMP.replace("None", "9"), CLAMPS, "guarded", [(5, False), (5, True)]),
        (CLAMPS_ALL, CLAMP + "LIMIT = 9\n", CLAMPS_ALL, "guarded", []),
    ],
    ids=["held", "pinned by a new test", "drops an untested branch", "changes one", "adds an unused constant"],
)
async def test_a_refactoring_is_preserved_only_if_the_tests_hold_both_sides(
    world, tests_before, code, tests, proof, never_run
):
    findings = (await verdict_on(world, (CLAMP, tests_before), (code, tests))).findings
    assert findings.proof == proof and findings.meets(None) == (proof == "preserved")
    assert [(each.line, each.removed) for each in findings.unnoticed if each.run is False] == never_run


async def test_the_developer_of_a_refactoring_is_asked_to_pin_the_old_behaviour(world):
    after = ("def clamp(n):\n    return max(n, 0)\n", CLAMPS)
    findings = (await verdict_on(world, (CLAMP, CLAMPS), after, no_test="a refactoring")).findings
    request = ask_for_tests(findings, "guarded")
    assert "- calc.py:5 of the starting code: in clamp" in request and "pin the old behaviour" in request


async def test_a_change_of_comments_has_no_code_and_passes(world):
    findings = (await verdict_on(world, (ADD, ADDS), ("# Sums.\n" + ADD, ADDS))).findings
    assert (findings.lack, findings.meets(None), findings.meets("proved")) == ("no_code", True, False)
    assert not ask_for_tests(findings, "guarded")


async def test_a_function_with_no_test_leaves_a_change_partly_proved(world):
    code = MUL + "def half(a):\n    return a / 2\n"
    findings = (await verdict_on(world, (ADD, ADDS), (code, with_mul_test("assert mul(2, 3) == 6")))).findings
    assert (findings.proof, [each.name for each in findings.untested]) == ("partly", ["half"])
    assert [findings.meets(each) for each in (None, "proved", "partly", "guarded")] == [False, False, True, True]


async def test_when_the_time_ends_the_proof_says_so_and_blames_no_test(world):
    after = (MUL, with_mul_test("assert mul(2, 3) == 6"))
    findings = (await verdict_on(world, (ADD, ADDS), after, proof_time=1e-9)).findings
    assert (findings.proof, findings.lack, findings.untested) == ("guarded", "out_of_time", ())
    assert not ask_for_tests(findings, "proved")
