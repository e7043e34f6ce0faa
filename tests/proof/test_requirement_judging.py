"""What named evidence shows, given what the runs have shown. `tests/goal/test_requirements.py` has the real runs."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.proof.protection.edited_tests import EditedFile
from nexforge.proof.requirements.judging import Claims, Shown
from nexforge.proof.requirements.matching import matched
from nexforge.proof.requirements.naming import Names, words_of
from nexforge.proof.terms import Claim
from nexforge.proof.test_results.report import ReportedTest

MUL, ZERO, HALF = "t/test_c.py::test_mul", "t/test_c.py::test_mul_zero", "t/test_c.py::TestHalf::test_half"
CASES = ["t/test_c.py::test_div[1, 2]", "t/test_c.py::test_div[0]"]
OLD, SKIPPED = "t/test_old.py::test_add", "t/test_c.py::test_later"
TITLED = "src/c.test.js > calc > rounds, then prints"
GO = ["x.invalid/calc.TestPow", "x.invalid/calc.TestPow/two", "x.invalid/calc.TestPow/zero"]
WITNESSES = {MUL, ZERO, HALF, *CASES, TITLED, *GO, "sh smoke.sh"}


def reported(test_id):
    unit = "x.invalid/calc" if test_id in GO else test_id.split("::")[0].split(" > ")[0]
    return ReportedTest(test_id, "skipped" if test_id == SKIPPED else "passed", unit)


NAMES = Names(
    {
        "pytest -q": list(map(reported, [MUL, ZERO, HALF, *CASES, OLD, SKIPPED])),
        "npm test": [reported(TITLED)],
        "go test": list(map(reported, GO)),
        "sh smoke.sh": [],
    },
    [
        EditedFile("calc.py", "", ""),
        EditedFile("README.md", "", ""),
        EditedFile("docs/use it.md", "", ""),
        EditedFile("pow_test.go", "", "package calc\nfunc TestPow(t *testing.T) {}\n"),
    ],
)


def judged(*evidence, kind="new", texts=("", "", "")):
    claims = [Claim(number, texts[number - 1], kind, words) for number, words in enumerate(evidence, 1)]
    return Claims(claims, NAMES).judged(Shown(WITNESSES, {OLD, "pytest -q"}, lambda test: "passes_before"))


def outcomes(*evidence, **more):
    return [each.shortfall or each.status for each in judged(*evidence, **more)]


@pytest.mark.parametrize(
    ("words", "evidence"),
    [
        (MUL, [MUL]),
        (f"`{MUL}` (it passes).", [MUL]),
        (f"./{MUL}.", [MUL]),
        ("t\\test_c.py::test_mul", [MUL]),
        (f"{MUL}, test_mul_zero and the docs", [MUL, ZERO]),
        (f"{MUL}、{ZERO}。", [MUL, ZERO]),
        (f"`pytest -x {MUL}`", [MUL]),
        ("t/test_c.py::test_half", [HALF]),
        ("TestHalf.test_half", [HALF]),
        ("test_div", sorted(CASES)),
        ("test_div[1, 2], test_nothing", CASES[:1]),
        (f"{TITLED}, {MUL}", [TITLED, MUL]),
        ("rounds, then prints", [TITLED]),
        ('"rounds, then prints" passes', [TITLED]),
        ("src/c.test.js::calc::rounds, then prints", [TITLED]),
        ("TestPow/two", GO[1:2]),
        ("pow_test.go::TestPow", GO),
        ("pow_test.go", GO),
        ("`sh smoke.sh`", ["sh smoke.sh"]),
    ],
)
def test_a_test_is_found_as_models_name_it(words, evidence):
    assert list(judged(words)[0].evidence) == evidence


@pytest.mark.parametrize(
    ("words", "shortfall"),
    [
        ("", "unnamed"),
        ("all tests pass", "unknown"),
        ("t/test_other.py::test_mul", "unknown"),
        ("calc.py", "only_a_file"),
        (OLD, "passes_before"),
        (SKIPPED, "not_passing"),
    ],
)
def test_what_is_no_witness_proves_nothing(words, shortfall):
    assert outcomes(words) == [shortfall]


def test_a_name_that_is_slightly_wrong_gets_the_nearest_real_ones():
    assert judged("t/test_c.py::test_halve")[0].others[0] == HALF


@pytest.mark.parametrize(
    ("evidence", "expected"),
    [
        ((f"{MUL}, {HALF}", MUL), ["proved", "proved"]),
        ((MUL, "test_mul"), ["proved", "shared"]),
        (("test_div", "test_div"), ["proved", "shared"]),
        (("test_div", "test_div[0]"), ["proved", "proved"]),
        (("TestPow", "TestPow/two", "TestPow/zero"), ["too_wide", "proved", "proved"]),
        ((MUL, "t/test_c.py"), ["proved", "too_wide"]),
        ((MUL, "`pytest -q`"), ["proved", "too_wide"]),
        (("`pytest -q`", "`pytest -q`"), ["proved", "shared"]),
    ],
)
def test_no_two_requirements_rest_on_one_test(evidence, expected):
    assert outcomes(*evidence) == expected


def test_a_test_that_two_name_goes_to_the_one_that_it_is_named_after():
    assert outcomes(MUL, MUL, texts=("half() halves", "mul() multiplies")) == ["shared", "proved"]


def test_a_word_after_capitals_is_read_whole_in_a_tests_name():
    assert words_of("testHTTPServerWithTLS") == ["test", "http", "server", "with", "tls"]


def test_what_must_stay_needs_a_test_or_a_check_that_passed_before_and_may_share_it():
    assert outcomes(OLD, OLD, "`pytest -q`", kind="keep") == ["kept"] * 3
    assert outcomes(MUL, SKIPPED, kind="keep") == ["fails_before", "not_passing"]


def test_documents_need_a_file_that_has_changed():
    named = judged("`./readme.md:12`", "see docs/use it.md", "README", kind="docs")
    assert [each.evidence for each in named] == [("README.md",), ("docs/use it.md",), ("README.md",)]
    assert outcomes("CHANGELOG.md", "it is in the docs", kind="docs") == ["unchanged"] * 2


@given(st.lists(st.lists(st.sampled_from("abcd").map(frozenset), unique=True, max_size=3), max_size=4))
def test_as_many_requirements_are_matched_as_can_be(options):
    chosen = matched(dict(enumerate(options)))
    best = max(len(set(choice) - {None}) for choice in itertools.product(*([*each, None] for each in options)))
    assert len(set(chosen.values())) == len(chosen) == best
    assert all(piece in options[number] for number, piece in chosen.items())
