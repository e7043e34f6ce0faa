"""What is committed, merged or pushed is what was proved, or else is checked and labelled for what it is."""

import subprocess

import pytest

from nexforge import Terms, UserError
from nexforge.commands import Commit, Discard, Merge, OpenPullRequest
from nexforge.events import CheckStarted
from tests.goal.test_next_steps import BRANCH, commit_of_user, gh  # noqa: F401
from tests.scripted_model import say
from tests.world import ACHIEVED, CHECK, FIX, GO_ON, PLAN, PYTHON, REPORT, RIGHT, WRONG, cause_of, shell, write

pytestmark = pytest.mark.slow

GREETS = f"{PYTHON} -B -c \"import greeting; assert greeting.greet('A') == 'Hello, A'\""
FROM_LIB = "from lib.names import greet\n"
PLACES = pytest.mark.parametrize("worktree", [False, True], ids=["checkout", "worktree"])


@pytest.fixture
def world(world):
    world.put(".gitignore", "__pycache__/\nlib/\n.env\n")
    world.put("other.txt", "old\n")
    world.make_repository()
    return world


def step_for(worktree, **options):
    return Merge(**options) if worktree else Commit(**options)


def last_message(world, name="HEAD"):
    return world.git("log", "-1", "--format=%B", name)


def passes_in_a_clone(world):
    world.git("clone", "-q", ".", "../fresh")
    return not subprocess.run(["sh", "-c", GREETS], cwd=world.root / "fresh", capture_output=True).returncode


def add_submodule(world, files):
    for name, content in files.items():
        world.put(f"../vendor/{name}", content)
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "start"]):
        world.git("-C", "../vendor", *arguments)
    world.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../vendor", "vendor")
    world.commit_all()


async def follow_up(world, first, *work):
    world.script([say("NEXT: Add it."), ACHIEVED], [*work, REPORT])
    goal = await world.goals.follow_up(Terms(text="Also in German"), id=first.id, approved=True)
    await goal.wait()
    return goal


@PLACES
async def test_the_proved_tree_keeps_its_verdict_with_no_run(world, worktree):
    goal, seen = await world.run(FIX, worktree=worktree), []
    await goal.send(step_for(worktree), seen.append)
    assert not seen and "Proved" in last_message(world) and "These checks pass" in last_message(world)


@PLACES
async def test_work_that_fails_after_a_rollback_lands_only_when_asked_for_and_says_so(world, worktree):
    world.script(
        [PLAN, GO_ON, ACHIEVED], [write("greeting.py", "def greet(:\n"), REPORT, write("greeting.py", RIGHT), REPORT]
    )
    goal = await world.goals.start(Terms(text="Greet", checks=[GREETS], worktree=worktree), approved=True)
    await goal.wait()
    await world.roll_back(1)
    assert not worktree or "have not run" in last_message(world, goal.status().branch)
    head = world.git("rev-parse", "HEAD")
    assert await cause_of(goal.send(step_for(worktree))) == "checks_fail" and world.git("rev-parse", "HEAD") == head
    assert "labelled as failing" in (await goal.send(step_for(worktree, even_if_failing=True))).text
    message = last_message(world)
    assert message.startswith("FAILING: ") and "checks pass" not in message and "Proved" not in message


async def test_a_commit_is_checked_without_the_users_uncommitted_files(world):
    world.put("helper.py", RIGHT)
    goal = await world.run(write("greeting.py", "from helper import greet\n"), check=GREETS)
    with pytest.raises(UserError, match=r"differs from what was proved in: helper\.py"):
        await goal.send(Commit())
    assert world.read("helper.py") == RIGHT


async def test_an_unrelated_file_of_the_users_costs_one_run_and_not_the_proof(world):
    world.put("notes.md", "mine")
    goal, seen = await world.run(FIX), []
    await goal.send(Commit(), seen.append)
    assert [event.command for event in seen if isinstance(event, CheckStarted)] == [CHECK]
    assert "Proved" in last_message(world) and world.git("status", "--porcelain") == "?? notes.md\n"


async def test_the_users_edit_to_the_goals_file_takes_the_proof_away(world):
    goal = await world.run(FIX)
    world.put("greeting.py", RIGHT + "untested = 1\n")
    assert "not labelled as proved" in (await goal.send(Commit())).text
    assert "Proved" not in last_message(world) and "These checks pass" in last_message(world)


async def test_a_file_that_git_is_told_not_to_watch_is_committed_all_the_same(world):
    world.git("update-index", "--assume-unchanged", "greeting.py")
    goal = await world.run(FIX, write("NEWS", "fixed"), check=GREETS)
    await goal.send(Commit())
    assert passes_in_a_clone(world)


@PLACES
async def test_an_ignored_module_that_the_work_needs_is_added_and_a_dot_file_is_not(world, worktree):
    work = [write("lib/names.py", RIGHT), write("greeting.py", FROM_LIB), write(".env", "A=1")]
    goal = await world.run(*work, check=GREETS, worktree=worktree)
    told = (await goal.send(step_for(worktree))).text + world.notices
    assert "committed too: lib/names.py" in told and passes_in_a_clone(world)
    assert ".env" not in world.git("ls-files").split() and "Proved" in last_message(world)


@PLACES
async def test_an_ignored_file_that_the_work_does_not_need_stays_out_and_is_named(world, worktree):
    goal = await world.run(FIX, write("lib/scratch.py", "1"), worktree=worktree)
    assert "not committed: lib/scratch.py" in (await goal.send(step_for(worktree))).text + world.notices
    assert "lib/" not in world.git("ls-files")


@PLACES
@pytest.mark.parametrize("kind", ["submodule", "repository"])
async def test_work_in_another_repository_is_named_and_fails_the_delivery(world, worktree, kind):
    if kind == "submodule":
        add_submodule(world, {"names.py": WRONG})
    work = [shell("git init -q vendor")] if kind == "repository" else []
    work += [write("vendor/names.py", RIGHT), write("greeting.py", "from vendor.names import greet\n")]
    goal = await world.run(*work, check=GREETS, worktree=worktree)
    assert goal.status().status == "achieved"
    assert not worktree or last_message(world, BRANCH).startswith("FAILING")
    with pytest.raises(UserError, match="vendor"):
        await goal.send(step_for(worktree))


async def test_a_hook_that_changes_the_commit_has_it_checked_again(world):
    world.program(".git/hooks/pre-commit", "echo broken > greeting.py && git add greeting.py")
    goal, head = await world.run(FIX), world.git("rev-parse", "HEAD")
    assert await cause_of(goal.send(Commit())) == "checks_fail" and world.git("rev-parse", "HEAD") == head


async def test_a_folder_that_became_a_file_is_committed(world):
    commit_of_user(world, "notes/old.md", "old")
    await (await world.run(FIX, shell("rm -r notes && echo new > notes"))).send(Commit())
    assert not world.git("status", "--porcelain")


@PLACES
async def test_a_goal_is_delivered_without_the_one_that_followed_it(world, worktree):
    first = await world.run(FIX, worktree=worktree)
    second = await follow_up(world, first, write("de.txt", "Hallo"), write("greeting.py", RIGHT + "# de\n"))
    await first.send(step_for(worktree))
    assert world.git("show", "HEAD:greeting.py") == RIGHT and "de.txt" not in world.git("ls-files")
    assert not worktree or (first.summary().merged, second.summary().merged) == (True, False)
    await second.send(step_for(worktree))
    assert world.git("show", "--name-only", "--format=").split() == ["de.txt", "greeting.py"]


async def test_discarding_a_follow_up_leaves_the_goal_before_it(world):
    first = await world.run(FIX, worktree=True)
    proved = world.git("rev-parse", BRANCH)
    second = await follow_up(world, first, write("de.txt", "Hallo"), write("lib/de.py", "1"))
    assert await cause_of(first.send(Discard())) == "git"
    assert "lib/de.py" in (await second.send(Discard())).text
    assert world.git("rev-parse", BRANCH) == proved and [goal.id for goal in world.goals.list()] == [first.id]
    await first.send(Merge())
    assert world.git("rev-parse", "HEAD") == proved


async def test_a_dropped_commit_stays_away_from_a_merge_and_from_a_pull_request(world, gh):  # noqa: F811
    commit_of_user(world, "key.pem", "made up")
    goal = await world.run(FIX, worktree=True)
    world.git("reset", "-q", "--hard", "HEAD~1")
    await goal.send(OpenPullRequest())
    assert "key.pem" not in world.git("-C", "../origin.git", "log", "--all", "--name-only")
    assert "stay away" in (await goal.send(Merge())).text
    assert "key.pem" not in world.git("log", "--name-only") and world.read("greeting.py") == RIGHT
    assert "already" in (await goal.send(Merge())).text and goal.summary().merged


async def test_a_merged_goal_that_the_user_dropped_does_not_come_back_with_its_follow_up(world):
    first = await world.run(write("unwanted.txt", "1"), check="true", worktree=True)
    await first.send(Merge())
    world.git("reset", "-q", "--hard", "HEAD~1")
    await (await follow_up(world, first, write("de.txt", "Hallo"))).send(Merge())
    assert world.has("de.txt") and not world.has("unwanted.txt")


async def test_the_users_failing_commit_on_the_branch_is_kept_under_a_label(world, gh):  # noqa: F811
    goal = await world.run(FIX, worktree=True)
    world.git("switch", "-q", BRANCH)
    commit_of_user(world, "greeting.py", "broken")
    world.git("switch", "-q", "main")
    assert await cause_of(goal.send(OpenPullRequest())) == "checks_fail" and not gh.exists()
    await goal.send(OpenPullRequest(even_if_failing=True))
    assert "FAILING" in gh.read_text() and "Proved" not in gh.read_text()
    await goal.send(Merge(even_if_failing=True))
    assert last_message(world).startswith("FAILING: Merge") and last_message(world, "HEAD^2") == "the user's\n\n"


async def test_yes_prints_the_warnings_and_a_refusal_names_its_flag(world):
    await world.run(write("other.txt", "new"), review=GO_ON, worktree=True)
    refused = world.nf_in_process("goal", "merge", "--yes")
    assert refused.returncode == 1 and "--even-if-failing" in refused.stderr
    assert "was not achieved" in world.nf_in_process("goal", "merge", "--yes", "--even-if-failing").stdout


@PLACES
@pytest.mark.parametrize("operation", ["merge", "rebase", "cherry-pick"])
async def test_nothing_is_committed_in_the_middle_of_an_operation(world, worktree, operation):
    goal = await world.run(write("NEWS", "1"), check="true", worktree=worktree)
    world.git("branch", "side")
    commit_of_user(world, "other.txt", "one")
    world.git("switch", "-q", "side")
    commit_of_user(world, "other.txt", "two")
    subprocess.run(["git", operation, "main"], capture_output=True)
    with pytest.raises(UserError, match=f"git {operation} is under way"):
        await goal.send(step_for(worktree))


async def test_a_worktree_has_its_submodules_rules_and_counts_the_work_in_them(world):
    add_submodule(world, {"rules.md": "Round halves to even.\n"})
    world.put("AGENTS.md", "@vendor/rules.md\n")
    world.commit_all()
    world.put("vendor/mine.txt", "not committed")
    await world.run(FIX, write("vendor/new.txt", "only here"), worktree=True)
    assert "Round halves to even." in world.to_developer[0].text and "uncommitted=1" in str(world.events)
    assert "vendor/new.txt" in world.goals.delete_archives(world.goals.archives())[0]


async def test_a_branch_named_nf_gives_another_name(world):
    world.git("branch", "nf")
    goals = [await world.run(FIX, worktree=True) for _ in range(2)]
    assert [goal.status().branch for goal in goals] == [BRANCH.replace("/", "-") + end for end in ("", "-2")]


async def test_a_filter_finds_its_key_in_the_worktree_and_in_its_commands(world):
    cipher = 'test -f "$(git rev-parse --git-dir)/git-crypt/keys/default" && tr a-z n-za-m'
    world.put(".git/git-crypt/keys/default", "made up")
    world.put(".gitattributes", "vault.cfg filter=git-crypt\n")
    world.put("vault.cfg", "blue\n")
    for key, value in {"smudge": cipher, "clean": cipher, "required": "true"}.items():
        world.git("config", f"filter.git-crypt.{key}", value)
    world.commit_all()
    await world.run(write("vault.cfg", "red\n"), shell("git diff"), check="grep red vault.cfg", worktree=True)
    assert "+erq" in world.to_developer[2].news and world.git("show", f"{BRANCH}:vault.cfg") == "erq\n"


@pytest.mark.parametrize("can_sign", [True, False])
async def test_the_branchs_commit_is_signed_or_the_user_is_told(world, can_sign):
    signing = "cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo made-up" if can_sign else "exit 1"
    world.git("config", "gpg.program", str(world.program(world.root / "signer", signing)))
    world.git("config", "commit.gpgsign", "true")
    goal = await world.run(FIX, worktree=True)
    told = (await goal.send(Merge())).text
    assert ("gpgsig" in world.git("cat-file", "commit", "HEAD")) == can_sign == ("not signed" not in told)


def test_a_worktree_that_a_kill_left_half_made_is_removed(world):
    world.put(".gitattributes", "other.txt filter=kill\n")
    world.commit_all()
    world.git("config", "filter.kill.smudge", f"kill -9 $(cat '{world.root}/pid'); cat")
    process = world.start("goal", "run", "Greet", "--check", CHECK, "--worktree", "--yes")
    world.put("../pid", str(process.pid))
    assert world.finish(process).returncode == -9 and len(world.git("worktree", "list").splitlines()) == 2
    assert "never finished" in world.nf_in_process("goal", "list").stderr
    assert len(world.git("worktree", "list").splitlines()) == 1 and world.git("branch").split() == ["*", "main"]
    assert not list(world.home.glob("worktrees/*/[!.]*"))
