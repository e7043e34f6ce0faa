"""`nf prove`, as a user types it."""

import json

import pytest

from tests.proof.change_table import AS_TEXT, FEATURE, pytest_
from tests.proof.features import ADD_TEST, MUL, put_all
from tests.scripted_model import say
from tests.world import PYTEST


@pytest.fixture
def branch(world, monkeypatch):
    """The default branch has gone on since the work left it."""
    monkeypatch.delenv("NEXFORGE_API_KEY")
    pytest_.set_up(world)
    world.git("branch", "-M", "main")
    world.git("branch", "work")
    world.put("later.py", "x = 1\n")
    world.commit_all()
    world.git("switch", "-q", "work")
    return world


def prove(world, *arguments):
    return world.nf("prove", "--check", PYTEST, *arguments)


@pytest.mark.slow
def test_committed_and_uncommitted_work_is_proved_against_the_default_branch_and_nothing_is_left(branch, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    branch.put("calc.py", MUL + "\n\ndef half(a):\n    return a / 2\n")
    branch.commit_all()
    branch.put("tests/test_mul.py", FEATURE["tests/test_mul.py"])
    done = prove(branch, "--require", "partly", "--html", str(branch.home / "page.html"))
    assert done.returncode == 0 and done.stdout.startswith("### 🟡 Partly proved\n"), done
    assert all(part in done.stdout for part in (": 2.", "- `tests/test_mul.py::test_mul`", "- `calc.py:9` `half`"))
    assert done.stderr.count("\n::warning file=calc.py,line=9,") == 1
    assert "<h1>Partly proved</h1>" in (branch.home / "page.html").read_text("utf-8")
    assert branch.git("status", "--porcelain", "--ignored") == "?? tests/test_mul.py\n"
    assert not list(branch.home.glob("snapshots/*")) and not branch.model.requests


@pytest.mark.slow
def test_work_with_no_witness_fails_unless_guarded_is_enough(branch):
    branch.put("calc.py", MUL)
    done = prove(branch)
    assert done.returncode == 1 and "Not proved" in done.stdout and "No test is new or changed" in done.stdout
    assert prove(branch, "--require", "guarded").returncode == 0


@pytest.mark.slow
def test_a_changed_old_test_is_shown_in_both_forms(branch):
    put_all(branch, AS_TEXT | {"tests/test_calc.py": ADD_TEST.replace("5", "'5'")})
    assert "-    assert add(2, 3) == 5\n+    assert add(2, 3) == '5'" in prove(branch).stdout
    last = json.loads(prove(branch, "--json").stdout.splitlines()[-1])
    assert (last["proof"], [each["test"] for each in last["changed_tests"]]) == ("proved", last["witnesses"])


@pytest.mark.slow
@pytest.mark.parametrize("test", [ADD_TEST, ADD_TEST.replace(" == 5", "")], ids=["failing", "weakened"])
def test_a_broken_old_test_is_named_and_fails_even_where_guarded_is_enough(branch, test):
    put_all(branch, AS_TEXT | {"tests/test_calc.py": test})
    done = prove(branch, "--require", "guarded")
    assert done.returncode == 1 and "❌" in done.stdout and "tests/test_calc.py::test_add: " in done.stdout


@pytest.mark.slow
def test_a_project_inside_a_repository_is_proved_with_gits_own_line_ends(branch, monkeypatch):
    (branch.project / "part").mkdir()
    branch.git("mv", "calc.py", "tests", "pyproject.toml", "part")
    branch.put(".gitattributes", "*.py text eol=crlf\n")
    branch.commit_all()
    put_all(branch, {f"part/{name}": text.replace("\n", "\r\n") for name, text in FEATURE.items()})
    monkeypatch.chdir(branch.project / "part")
    last = json.loads(prove(branch, "--base", "HEAD", "--json").stdout.splitlines()[-1])
    assert (last["witnesses"], last["changed_files"]) == (["tests/test_mul.py::test_mul"], 2)


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["--base", "nowhere"], "no commit nowhere"),
        (["--base=--all"], "no commit --all"),
        (["--check", "no-such-runner"], "no-such-runner"),
        (["--junit", "../out.xml"], "not a file or a glob in the project"),
        (["--chek", "true"], "--chek"),
    ],
)
def test_a_slip_is_named(branch, arguments, told):
    done = branch.nf_in_process("prove", *arguments)
    assert (done.returncode, done.stdout) == (2, "") and told in done.stderr


def test_outside_git_it_says_so(world):
    assert "not in a git repository" in world.nf("prove").stderr


@pytest.mark.parametrize("flags", [[], ["--auto"]])
def test_a_prompt_that_begins_with_the_word_stays_a_prompt(world, flags):
    world.script(developer=[say("It halts.")])
    assert world.nf("prove", *flags, "that", "it", "halts").stdout == "It halts.\n"
    assert "prove that it halts" in world.to_developer[0].news
