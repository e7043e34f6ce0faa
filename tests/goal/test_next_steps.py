"""After a goal: commit, merge, pull request, follow-up and discard."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from nexforge import Terms, UserError, events
from nexforge.commands import Commit, Discard, Merge, OpenPullRequest, Pause
from tests.scripted_model import hang, say
from tests.world import ACHIEVED, CHECK, FIX, GO_ON, GOAL, PLAN, PYTEST, REPORT, RIGHT, WRONG, cause_of, shell, write

pytestmark = pytest.mark.slow

BRANCH = "nf/make-greet-greet-by-name"


@pytest.fixture
def world(world):
    world.put(".gitignore", "__pycache__/\n")
    world.put("other.txt", "old\n")
    world.make_repository()
    return world


@pytest.fixture
def gh(world, monkeypatch):
    """A remote on this machine, and a `gh` that notes its arguments and its body."""
    world.git("init", "-q", "--bare", "../origin.git")
    world.git("remote", "add", "origin", "../origin.git")
    world.git("push", "-q", "origin", "main")
    script = 'for word; do echo "$word"; done >../gh.log; cat "$word" >>../gh.log; echo https://example.invalid/1'
    world.program(world.root / "bin/gh", script)
    monkeypatch.setenv("PATH", f"{world.root / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return world.root / "gh.log"


def checkout(world):
    return world.git("rev-parse", "HEAD"), world.git("status", "--porcelain"), world.git("diff", "HEAD")


def commit_of_user(world, name, content):
    world.put(name, content)
    world.git("add", name)
    world.git("commit", "-qm", "the user's")


async def test_commit_takes_only_the_goals_files(world):
    world.put("staged.txt", "mine")
    world.git("add", "staged.txt")
    world.put("untracked.txt", "mine")
    goal = await world.run(FIX, write("a [1].txt", "new"), shell("rm other.txt"))
    assert "not the goal's" not in await goal.question_for(Commit())
    assert GOAL in (await goal.send(Commit())).text
    assert world.git("show", "--name-only", "--format=").splitlines() == ["a [1].txt", "greeting.py", "other.txt"]
    assert world.git("status", "--porcelain") == "A  staged.txt\n?? untracked.txt\n"
    assert await cause_of(goal.send(Commit())) == await cause_of(goal.send(Merge())) == "not_found"


async def test_commit_names_the_files_that_hold_the_users_changes_too_and_obeys_a_hook(world):
    world.put("greeting.py", f"{WRONG}# mine\n")
    goal = await world.run(FIX, write("new.txt", "new"))
    assert "go in with them: greeting.py\n" in await goal.question_for(Commit())
    world.put(".git/hooks/pre-commit", "#!/bin/sh\necho not today >&2; exit 1\n").chmod(0o755)
    before = checkout(world)
    with pytest.raises(UserError, match="not today"):
        await goal.send(Commit())
    assert checkout(world) == before


async def test_merge_runs_no_check_if_the_base_stood_still_and_keeps_the_users_edits(world):
    goal = await world.run(FIX, worktree=True)
    world.put("other.txt", "mine")
    seen = []
    assert not goal.summary().merged
    await goal.send(Merge(), seen.append)
    assert (
        "Merged" in world.nf_in_process("goal", "list").stdout and GOAL in world.nf_in_process("goal", "status").stdout
    )
    assert (world.read("greeting.py"), world.read("other.txt"), seen) == (RIGHT, "mine", [])
    assert "already" in (await goal.send(Merge())).text and await goal.question_for(Merge()) == ""


async def test_merge_checks_the_merged_result_if_the_base_has_moved(world):
    commit_of_user(world, "test_old.py", "def test_old():\n    assert False\n")
    goal = await world.run(FIX, worktree=True, check=PYTEST, allow_failing=["test_old"])
    commit_of_user(world, "test_new.py", "def test_new():\n    pass\n")
    seen = []
    await goal.send(Merge(), seen.append)
    [check] = [event for event in seen if isinstance(event, events.CheckFinished)]
    assert check.passed and "2 passed" in check.output and world.read("greeting.py") == RIGHT
    assert len(world.git("log", "-1", "--format=%p").split()) == 2 and not world.git("status", "--porcelain")


@pytest.mark.parametrize(
    ("name", "content", "is_committed", "code", "told"),
    [
        ("greeting.py", "def greet(name):\n    return name\n", True, 1, "conflicts with main in: greeting.py"),
        (
            "test_more.py",
            'import greeting\n\ndef test():\n    assert greeting.greet("") == "Hello"\n',
            True,
            1,
            "fails these",
        ),
        ("greeting.py", f"{WRONG}# mine\n", False, 2, "Nothing was merged"),
    ],
)
async def test_a_merge_that_cannot_be_whole_changes_nothing(world, name, content, is_committed, code, told):
    worktree = (await world.run(FIX, worktree=True, check=PYTEST)).status().worktree
    commit_of_user(world, name, content) if is_committed else world.put(name, content)
    before, tip = checkout(world), world.git("rev-parse", BRANCH)
    done = world.nf_in_process("goal", "merge", "--yes")
    assert (done.returncode, checkout(world)) == (code, before) and told in done.stderr
    assert not world.has(".git/MERGE_HEAD") and not world.git("-C", worktree, "status", "--porcelain")
    assert world.git("-C", worktree, "rev-parse", "HEAD") == world.git("rev-parse", BRANCH) == tip


async def test_no_step_is_taken_without_a_yes_or_before_the_ending(world, gh):
    await world.run(FIX, worktree=True)
    before = checkout(world)
    assert [world.nf_in_process("goal", step).returncode for step in ("merge", "pr", "discard")] == [2, 2, 2]
    assert (
        checkout(world) == before and BRANCH in world.git("branch") and BRANCH not in world.git("ls-remote", "origin")
    )
    world.script([hang()])
    goal = await world.goals.start(Terms(text=GOAL, checks=[CHECK], worktree=True))
    assert await cause_of(goal.send(Merge())) == "goal_running"
    await goal.send(Pause())
    assert await cause_of(goal.send(Discard())) == "goal_paused"


@pytest.mark.parametrize("worktree", [True, False])
async def test_a_pull_request_is_a_draft_with_the_receipt_as_its_body(world, gh, worktree):
    goal = await world.run(FIX, worktree=worktree, text=f"--{GOAL}")
    before = checkout(world)
    for _ in range(2):
        assert "https://example.invalid/1" in (await goal.send(OpenPullRequest())).text
    assert gh.read_text().startswith(f"pr\ncreate\n--draft\n--head\n{BRANCH}\n--base\nmain\n--title\n--{GOAL}\n")
    assert "# Receipt: Achieved and proved" in gh.read_text() and checkout(world) == before
    assert (
        world.git("show", f"origin/{BRANCH}:greeting.py") == RIGHT
        and len(world.git("ls-remote", "--heads").splitlines()) == 2
    )


async def test_without_gh_nothing_is_pushed_and_the_user_is_told_what_to_do(world, gh, monkeypatch):
    goal = await world.run(FIX, worktree=True)
    (world.root / "bin/gh").unlink()
    (world.root / "bin/git").symlink_to(subprocess.getoutput("command -v git"))
    monkeypatch.setenv("PATH", str(world.root / "bin"))
    with pytest.raises(UserError, match=f"(?s)git push -u origin {BRANCH}.*receipt.md"):
        await goal.send(OpenPullRequest())
    assert BRANCH not in world.git("ls-remote", "origin")


async def test_a_commit_that_has_been_pushed_is_never_replaced(world, gh):
    goal = await world.run(write("one.txt", "1"), review=GO_ON, worktree=True)
    await goal.send(OpenPullRequest(even_if_failing=True))
    world.script([ACHIEVED], [FIX, REPORT])
    await (await world.goals.resume(terms=Terms(max_rounds=2))).wait()
    await goal.send(OpenPullRequest())
    assert world.git("log", "--format=%s", f"main..origin/{BRANCH}").splitlines() == [GOAL, f"FAILING: {GOAL}"]


@pytest.mark.parametrize("worktree", [True, False])
async def test_a_follow_up_knows_the_last_goal_and_keeps_its_checks_and_its_branch(world, worktree):
    first = await world.run(FIX, worktree=worktree, protect=["other.txt"])
    world.script([say("NEXT: Add it."), ACHIEVED], [write("de.txt", "Hallo"), REPORT])
    done = world.nf("goal", "continue", "Also in German", "--check", "test -f de.txt", "--yes", "--json")
    seen = [json.loads(line) for line in done.stdout.splitlines()]
    terms = next(event for event in seen if event["type"] == "terms")
    assert [check["command"] for check in terms["checks"]] == [CHECK, "test -f de.txt"] and terms["protect"] == [
        "other.txt"
    ]
    assert all(text in world.to_director[2].news for text in (GOAL, PLAN.text, REPORT.text, "Also in German"))
    assert seen[-1]["status"] == "achieved" and seen[-1]["id"] != first.id and ("branch" in seen[-1]) == worktree
    assert world.nf_in_process("goal", "merge" if worktree else "commit", "--yes").returncode == 0
    assert not world.git("status", "--porcelain") and (world.read("greeting.py"), world.read("de.txt")) == (
        RIGHT,
        "Hallo",
    )
    assert len(world.git("log", "--oneline").splitlines()) == (3 if worktree else 2)


async def test_discard_deletes_the_branch_or_takes_the_changes_back(world):
    goal = await world.run(FIX, worktree=True)
    worktree, tip = Path(goal.status().worktree), world.git("rev-parse", BRANCH)
    assert tip[:10] in (await goal.send(Discard())).text
    assert not (worktree.exists() or world.goals.list() or BRANCH in world.git("branch"))
    await (await world.run(FIX)).send(Discard())
    assert world.read("greeting.py") == WRONG


async def test_the_advice_to_go_back_names_a_goal_in_a_worktree(world):
    goal = await world.run(write("other.txt", "new"), check="grep old other.txt", review=GO_ON, worktree=True)
    assert f"nf goal rollback 0 --id {goal.id[:8]}\n" in world.nf("goal", "wait").stdout


def test_the_ending_names_the_next_steps(world):
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    done = world.nf("goal", "run", GOAL, "--check", CHECK, "--worktree", "--yes")
    name = world.goals.choose().id[:8]
    assert f"Branch: {BRANCH}" in done.stdout and "has no uncommitted changes" in done.stderr
    assert all(f"nf goal {step} --id {name}" in done.stderr for step in ("diff", "merge", "pr", "continue", "discard"))
