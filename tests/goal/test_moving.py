"""A goal whose work conflicts with the user's branch, and a follow-up that waits for its turn."""

import threading

import pytest

from tests.backlog.night import QUICK, WITHOUT_MARKERS, Night, blocked_until, own_file, shared_file
from tests.scripted_model import say
from tests.world import eventually

MERGES = {
    "committed": f"git merge main; {WITHOUT_MARKERS}; git commit -qam merged",
    "left open": f"git merge main; {WITHOUT_MARKERS}; git add -A",
    "rebased": f"git rebase main; {WITHOUT_MARKERS}; git add -A; GIT_EDITOR=true git rebase --continue",
}


@pytest.fixture
def night(world):
    return Night(world)


def goal(world, *words):
    return world.nf_in_process("goal", *words)


def conflicting(night, world):
    night.work["alpha"] = shared_file("alpha")
    assert goal(world, "run", "The code word is alpha.", "--check", QUICK, "--worktree", "--yes").returncode == 0
    world.put("list.txt", "first\nmine\n")
    world.put("mine.txt", "mine\n")
    world.commit_all()


def test_a_conflict_is_resolved_only_when_asked_and_both_histories_stay(night, world):
    conflicting(night, world)
    before, asked = world.git("rev-parse", "main", "nf/the-code-word-is-alpha").split(), len(world.model.requests)
    refused = goal(world, "merge", "--yes")
    assert refused.returncode == 1 and "--resolve" in refused.stderr and len(world.model.requests) == asked
    assert goal(world, "merge", "--resolve", "--yes").returncode == 0
    assert world.read("list.txt") == "first\nmine\nalpha\n" and len(world.model.requests) == asked + 3
    assert world.git("rev-parse", "HEAD^1", "HEAD^2^1").split() == before
    assert world.git("log", "-1", "--format=%s").startswith("Merge branch") and not world.git("diff", "HEAD^2")
    assert "mine.txt" not in goal(world, "diff").stdout and goal(world, "verify").returncode == 0


def test_a_conflict_that_stays_unresolved_changes_nothing_and_can_be_taken_further(night, world):
    conflicting(night, world)
    night.verdicts["alpha"] = blocked_until("Keep both")
    done = goal(world, "merge", "--resolve", "--yes")
    assert done.returncode == 1 and "Commas or tabs?" in done.stderr and world.read("list.txt") == "first\nmine\n"
    assert goal(world, "resume", "Keep both", "--yes").returncode == 0
    assert goal(world, "merge", "--yes").returncode == 0 and world.read("list.txt") == "first\nmine\nalpha\n"


def test_work_that_merges_cleanly_and_then_fails_is_resolved_too(night, world):
    assert goal(world, "run", "The code word is alpha.", "--check", QUICK, "--worktree", "--yes").returncode == 0
    world.put("tests/mine.sh", "test ! -f alpha.txt || test -f licence.txt\n")
    world.commit_all()
    night.work["alpha"] = lambda request: "touch licence.txt" if "Together they fail" in request.text else "true"
    assert goal(world, "merge", "--resolve", "--yes").returncode == 0
    assert world.has("alpha.txt") and world.has("licence.txt")


def test_a_goal_with_a_number_is_measured_again_from_the_new_start(night, world):
    world.put("size.txt", "10\n")
    world.put("measure.sh", "expr $(cat size.txt) + $(cat extra.txt 2>/dev/null || echo 0)\n")
    world.commit_all()
    night.work["alpha"] = f"{shared_file('alpha')}; echo 5 > size.txt"
    words = ("--check", QUICK, "--minimize", "sh measure.sh", "--unprotect", "size.txt", "--worktree", "--yes")
    assert goal(world, "run", "The code word is alpha.", *words).returncode == 0
    world.put("list.txt", "first\nmine\n")
    world.put("extra.txt", "100\n")
    world.commit_all()
    assert goal(world, "merge", "--resolve", "--yes").returncode == 0
    metric = world.goals.archived().status().metric
    assert (metric.before, metric.after, world.read("size.txt")) == (110, 105, "5\n")


def test_a_rollback_after_a_move_goes_to_the_new_start(night, world):
    conflicting(night, world)
    night.verdicts["alpha"] = blocked_until("an answer that nobody gives")
    goal(world, "merge", "--resolve", "--yes")
    assert goal(world, "rollback", "0", "--yes").returncode == 0
    assert world.git("diff", "main", "nf/the-code-word-is-alpha") == ""


@pytest.mark.parametrize("is_mounted", [True, False])
@pytest.mark.parametrize("how", MERGES)
def test_a_merge_that_the_developer_has_made_is_kept(night, world, monkeypatch, how, is_mounted):
    if not is_mounted:
        world.configure(goal={"sandbox": "off"})
        monkeypatch.setattr("nexforge.goal.worktree.finding.available_sandbox", lambda: "")
    conflicting(night, world)
    night.work["beta"] = MERGES[how]
    assert goal(world, "continue", "The code word is beta.", "--yes").returncode == 0
    assert goal(world, "merge", "--yes").returncode == 0
    assert sorted(world.read("list.txt").split()) == ["alpha", "first", "mine"] and world.has("mine.txt")


def test_a_merge_that_brings_none_of_the_users_changes_does_not_undo_them(night, world):
    conflicting(night, world)
    night.work["beta"] = f"git merge -s ours main -m ours; {own_file('beta')}"
    goal(world, "continue", "The code word is beta.", "--yes")
    assert goal(world, "merge", "--yes").returncode == 1 and world.has("mine.txt")


@pytest.mark.slow
def test_follow_ups_wait_behind_a_running_goal_through_a_pause_and_run_in_turn(night, world):
    gate = threading.Event()
    night.verdicts["alpha"] = lambda request: say("GOAL_ACHIEVED", gate=gate)
    goal(world, "run", "The code word is alpha.", "--check", QUICK, "--worktree", "--yes", "--detach")
    for name in ("beta", "gamma"):
        assert "queued" in goal(world, "continue", f"The code word is {name}.", "--yes", "--detach").stdout
    assert goal(world, "continue", "More", "--check", " ", "--yes", "--detach").returncode == 2
    goal(world, "pause")
    assert "waits until this goal is achieved" in goal(world, "log").stdout and not night.asked_about("beta")
    gate.set()
    assert "has begun" in goal(world, "resume", "--yes").stderr
    eventually(lambda: len(world.goals.archives()) == 3)
    titles = world.git("log", "--reverse", "--format=%s", "main..nf/the-code-word-is-alpha").splitlines()
    assert titles == [f"The code word is {name}." for name in ("alpha", "beta", "gamma")]


@pytest.mark.slow
def test_a_follow_up_in_the_foreground_waits_for_the_running_goal(night, world):
    gate = threading.Event()
    night.verdicts["alpha"] = lambda request: say("GOAL_ACHIEVED", gate=gate)
    goal(world, "run", "The code word is alpha.", "--check", QUICK, "--yes", "--detach")
    waiting = world.start("goal", "continue", "The code word is beta.", "--yes")
    assert b"still running" in waiting.stderr.readline()
    gate.set()
    assert world.finish(waiting).returncode == 0 and world.has("alpha.txt") and world.has("beta.txt")
