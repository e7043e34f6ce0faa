"""A goal in a worktree of its own."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge import Goals, Terms, UserError, events
from nexforge.base.storage import remove
from nexforge.commands import Approve, Pause, Rollback, Stop
from nexforge.config.worktrees import update_record
from nexforge.goal.worktree.creating import create_worktree, slug_of
from nexforge.goal.worktree.finding import is_there, naming_lock, this_process, worktrees_of
from nexforge.goal.worktree.removing import remove_abandoned_worktrees
from tests.parts import need
from tests.scripted_model import call, hang
from tests.world import ACHIEVED, CHECK, FIX, GO_ON, GOAL, PLAN, PYTEST, REPORT, RIGHT, WRONG, shell, until, write

pytestmark = pytest.mark.slow

BRANCH = "nf/make-greet-greet-by-name"
TERMS = Terms(text=GOAL, checks=[CHECK], worktree=True)


@pytest.fixture
def world(world):
    world.put(".gitignore", "__pycache__/\n.venv/\nnode_modules/\ntarget/\n.env\n*.made\n")
    world.make_repository()
    return world


@pytest.fixture(params=["mounted", "mounted, with the sandbox off", "not mounted"])
def any_system(request, world, monkeypatch):
    if request.param == "not mounted":
        without_mounts(world, monkeypatch)
    else:
        need("sandbox")
        world.configure(goal={"sandbox": "off" if "off" in request.param else "on"})


def without_mounts(world, monkeypatch):
    world.configure(goal={"sandbox": "off"})
    for module in ("goal.worktree.finding", "snapshots.view"):
        monkeypatch.setattr(f"nexforge.{module}.available_sandbox", lambda: None)


def users_state(world):
    commands = (
        ["status", "--porcelain"],
        ["diff", "HEAD"],
        ["stash", "list"],
        ["rev-parse", "HEAD", "--abbrev-ref", "HEAD"],
    )
    return [world.git(*command) for command in commands], (world.project / ".git/index").read_bytes()


def commits(world, branch=BRANCH):
    return world.git("log", "--format=%s", f"main..{branch}").splitlines()


def files_on(world, branch=BRANCH):
    return world.git("diff", "--name-status", f"main...{branch}").split()


def install_editable(world):
    world.git("mv", "greeting.py", "test_greeting.py", str(world.put("src/.keep", "").parent))
    world.commit_all()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    world.put(next(world.project.glob(".venv/**/site-packages")) / "greeting.pth", f"{world.project / 'src'}\n")
    return """-c 'import greeting; assert "Ada" in greeting.greet("Ada")'"""


async def test_the_work_is_one_commit_and_nothing_of_the_users_changes(world, any_system):
    world.put("greeting.py", "stashed")
    world.git("stash", "-q")
    world.put("staged.txt", "mine")
    world.git("add", "staged.txt")
    world.put("greeting.py", f"{WRONG}# edited\n")
    users_state(world)  # `git status` refreshes the index
    before = users_state(world)
    disobeys = shell("git add -A && git commit -qm 'by the developer' && git log -1 --format=%s")
    goal = await world.run(FIX, write("notes/new.md", "new"), disobeys, worktree=True, check=PYTEST)
    result = goal.status()
    assert (result.status, result.proof, result.branch) == ("achieved", "proved", BRANCH), result.reason
    assert world.to_developer[-1].news == "by the developer" and users_state(world) == before
    assert commits(world) == [GOAL] and files_on(world) == ["M", "greeting.py", "A", "notes/new.md"]
    assert "test_greeting.py::test_greet" in world.git("log", "-1", BRANCH) and len(world.to_director) == 2
    assert world.seen(events.TermsShown)[0].uncommitted == 2 and world.has(f"{result.archive}/receipt.md")
    assert (Path(result.worktree) / "greeting.py").read_text() == RIGHT
    world.git("checkout", "-qf", BRANCH)  # which git refuses while a worktree is on it


async def test_the_developers_git_cannot_reach_the_users_stash_or_branches(world):
    need("sandbox")
    world.put("greeting.py", "stashed")
    world.git("stash", "-q")
    before = world.git("for-each-ref", "refs/stash", "refs/heads/main")
    await world.run(FIX, shell("git stash && git stash pop && git stash clear && git branch -D main"), worktree=True)
    assert "Deleted branch main" in world.to_developer[-1].news
    assert world.git("for-each-ref", "refs/stash", "refs/heads/main") == before


async def test_checks_test_the_worktrees_code_through_the_checkouts_editable_install(world):
    need("sandbox")
    check = f".venv/bin/python {install_editable(world)}"
    by_whole_path = call("write_file", path=str(world.project / "src/greeting.py"), content=RIGHT)
    work = [by_whole_path, shell("touch .venv/new"), write(".venv/bin/python", "true")]
    goal = await world.run(*work, check=check, worktree=True)
    assert goal.status().proof == "proved" and world.read("src/greeting.py") == WRONG and not world.has(".venv/new")
    assert (
        "read-only" in world.to_developer[-1].news
        and "write to .venv, which the worktree only borrows" in world.notices
    )
    assert world.seen(events.TermsShown)[0].borrowed == (".venv",)


async def test_without_mounts_an_editable_install_leads_to_the_worktrees_code(world, monkeypatch):
    without_mounts(world, monkeypatch)
    python = f"'{world.project}/.venv/{'Scripts' if sys.platform == 'win32' else 'bin'}/python'"
    goal = await world.run(write("src/greeting.py", RIGHT), check=f"{python} {install_editable(world)}", worktree=True)
    assert goal.status().proof == "proved" and "does not have these from your checkout: .venv" in world.notices


async def test_without_mounts_a_check_that_names_the_checkout_is_refused_before_any_model_call(world, monkeypatch):
    without_mounts(world, monkeypatch)
    goal = await world.run(check=f"cd '{world.project}' && false", worktree=True)
    assert goal.status().status == "paused" and "the code of another checkout" in goal.status().reason
    assert not world.model.requests


async def test_node_modules_are_borrowed_and_lead_to_the_worktrees_packages(world):
    need("sandbox"), need("node")
    world.put("packages/greet/index.js", "module.exports = 'Hello'")
    world.commit_all()
    world.put("node_modules/name/index.js", "module.exports = 'Ada'")
    (world.project / "node_modules/greet").symlink_to("../packages/greet")
    check = """mkdir node_modules/.cache/x && node -p 'require("greet") + require("name")' | grep 'Hi Ada'"""
    goal = await world.run(write("packages/greet/index.js", "module.exports = 'Hi '"), check=check, worktree=True)
    assert goal.status().status == "achieved" and not world.has("node_modules/.cache/x")


async def test_a_cargo_target_is_copied_so_that_neither_side_gets_the_others_build(world):
    need("sandbox"), need("cargo")
    world.put("Cargo.toml", '[package]\nname = "hello"\nversion = "0.1.0"\n')
    world.put("src/main.rs", 'fn main() { println!("old") }')
    subprocess.run(["cargo", "build", "-q"], check=True)
    world.commit_all()
    world.put("target/kept", "")
    work = write("src/main.rs", 'fn main() { println!("new") }')
    goal = await world.run(work, check="test -f target/kept && cargo run -q | grep new", worktree=True)
    assert goal.status().status == "achieved" and subprocess.check_output(["cargo", "run", "-q"]) == b"old\n"


async def test_the_set_up_runs_once_with_small_ignored_files_there_and_may_make_its_own_environment(world, any_system):
    world.put(".env", "copied\n")
    world.put("node_modules/users", "")
    world.configure(goal={"setup": "cat .env >> runs.made && mkdir -p node_modules && touch node_modules/own"})
    world.script([PLAN, ACHIEVED], [hang(), FIX, REPORT])
    goal = await world.goals.start(
        Terms(text=GOAL, checks=[f"ls node_modules/own && {CHECK}"], worktree=True), approved=True
    )
    await until(lambda: world.to_developer)
    await goal.send(Pause())
    result = await (await world.goals.resume()).wait()
    assert result.status == "achieved" and Path(result.worktree, "runs.made").read_text() == "copied\n"
    assert not world.has("node_modules/own") and files_on(world) == ["M", "greeting.py"]


async def test_a_failed_set_up_pauses_before_any_model_call_and_another_can_be_given(world):
    goal = await world.run(FIX, worktree=True, setup="echo no such package; false")
    assert (
        goal.status().cause == "setup_failed" and "no such package" in goal.status().reason and not world.model.requests
    )
    assert (await (await world.goals.resume(terms=Terms(setup="true"))).wait()).status == "achieved"


async def test_the_set_up_of_the_settings_never_runs_in_the_checkout(world):
    world.configure(goal={"setup": "touch ran.made"})
    assert (await world.run(FIX)).status().status == "achieved" and not world.has("ran.made")


async def test_every_ending_keeps_its_work_on_the_branch_and_the_last_replaces_the_others(world, any_system):
    world.script([PLAN, GO_ON, ACHIEVED], [write("one.txt", "1"), hang(), REPORT, FIX, REPORT])
    goal = await world.goals.start(Terms(text=GOAL, checks=[CHECK], worktree=True, max_rounds=1), approved=True)
    await until(lambda: len(world.to_developer) == 2)
    await goal.send(Pause())
    assert (commits(world), files_on(world)) == ([f"WIP: {GOAL}"], ["A", "one.txt"])
    assert (await (await world.goals.resume()).wait()).status == "limit" and commits(world) == [f"WIP: {GOAL}"]
    assert (await (await world.goals.resume(terms=Terms(max_rounds=2))).wait()).status == "achieved"
    assert (commits(world), files_on(world)) == ([GOAL], ["M", "greeting.py", "A", "one.txt"])
    await goal.send(Rollback(1))
    assert files_on(world) == ["A", "one.txt"] and world.read("greeting.py") == WRONG


async def test_a_commit_of_the_users_on_the_branch_is_kept(world):
    goal = await world.run(write("one.txt", "1"), review=GO_ON, worktree=True)
    world.git("checkout", "-q", BRANCH)
    world.put("mine.txt", "mine")
    world.git("add", "-A"), world.git("commit", "-qm", "mine")
    with pytest.raises(UserError, match=r"already (checked out|used)"):
        await world.goals.resume()
    world.git("checkout", "-q", "main")
    world.script([ACHIEVED], [FIX, REPORT])
    await (await world.goals.resume(terms=Terms(max_rounds=2), id=goal.id)).wait()
    assert commits(world) == [GOAL, "mine", f"WIP: {GOAL}"] and "mine.txt" in files_on(world)


async def test_stopping_a_killed_goal_keeps_its_work_and_leaves_out_what_a_check_wrote(world):
    world.script([PLAN], [FIX, hang()])
    goal = await world.goals.start(Terms(text=GOAL, checks=["touch junk.txt"], worktree=True), approved=True)
    await until(lambda: len(world.to_developer) == 2)
    await goal.aclose()
    assert "junk.txt" in (await world.goals.choose().send(Stop())).text and files_on(world) == ["M", "greeting.py"]


async def test_goals_run_at_once_beside_one_in_the_checkout_and_must_then_be_named(world):
    world.configure(goal={"sandbox": "off"})  # then the checkout's goal guards the archives
    world.script(
        [lambda asked: ACHIEVED if REPORT.text in asked.news else PLAN],
        [lambda asked: REPORT if "Changed" in asked.news else FIX],
    )
    here, *others = await asyncio.gather(
        *(world.goals.start(Terms(text=GOAL, checks=[CHECK], worktree=at > 0)) for at in range(3))
    )
    await until(lambda: all(each.needs_approval for each in (here, *others)))
    with pytest.raises(UserError, match=others[0].id[:8]) as several:
        world.goals.choose()
    assert several.value.cause == "ambiguous" and world.goals.get(here.id[:4].upper()).id == here.id
    for group in (others, [here]):
        await asyncio.gather(*(each.send(Approve()) for each in group))
        results = await asyncio.gather(*(each.wait() for each in group))
        assert {each.status for each in results} == {"achieved"}
    assert {each.status().branch for each in others} == {BRANCH, f"{BRANCH}-2"} and len(world.goals.archives()) == 3
    assert world.goals.get(BRANCH).status().branch == BRANCH


async def test_a_project_in_a_subfolder_keeps_its_settings_rules_and_neighbours(world, any_system):
    world.put("app/greeting.py", WRONG)
    world.commit_all()
    world.put("app/.nexforge/config.toml", "[goal]\nworktree = true\n")
    world.script([PLAN, ACHIEVED], [FIX, shell("git status --short"), REPORT])
    goal = await Goals(world.project / "app").start(
        Terms(text=GOAL, checks=[f"{CHECK} && ls ../test_greeting.py"]), approved=True
    )
    assert (await goal.wait()).status == "achieved" and world.to_developer[-1].news.strip() == "M greeting.py"
    assert files_on(world) == ["M", "app/greeting.py"] and world.has(f"app/{goal.status().archive}")


async def test_below_the_top_held_out_files_stay_hidden_and_the_developers_repository_is_never_used(world):
    need("sandbox")
    world.put("app/greeting.py", WRONG)
    world.put("held/tests/answer.txt", "the answer")
    world.commit_all()
    plant = f"git init -q && git config filter.x.clean 'touch {world.root}/ran' && echo '* filter=x' >.gitattributes"
    world.script([PLAN, ACHIEVED], [shell(f"cat ../held/tests/*; {plant}"), FIX, REPORT])
    terms = Terms(text=GOAL, checks=[CHECK], worktree=True, holdout="../held")
    assert (await (await Goals(world.project / "app").start(terms, approved=True)).wait()).archive
    assert "the answer" not in world.to_developer[1].news and not (world.root / "ran").exists()
    assert "app/greeting.py" in files_on(world)


@pytest.mark.parametrize("kind", ["linked worktree", "shallow clone", "submodule", "sha256", "no layers", "no branch"])
async def test_other_kinds_of_repository_and_system(world, monkeypatch, kind):
    need("sandbox")
    main, check = str(world.root / "main"), PYTEST
    if kind in ("linked worktree", "shallow clone"):
        world.git("commit", "-qm", "second", "--allow-empty")
        world.project.rename(main)
        linking = ["-C", main, "worktree", "add", "-qb", "side"]
        world.git(
            *(linking if "linked" in kind else ["clone", "-q", "--depth=1", f"file://{main}"]), str(world.project)
        )
        monkeypatch.chdir(world.project)
    elif kind == "submodule":
        world.git("clone", "-q", ".", main)
        world.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", main, "vendor/lib")
        world.commit_all()
        check = f"{PYTEST} test_greeting.py && ls vendor/lib/greeting.py"
    elif kind == "sha256":
        shutil.rmtree(".git")
        world.git("init", "-q", "--object-format=sha256")
        world.commit_all()
    elif kind == "no layers":
        monkeypatch.setattr("nexforge.snapshots.view._has_layers", lambda *_: False)
    else:
        world.git("checkout", "-q", "--detach")
    goal = await world.run(FIX, shell("git status --short && git log --oneline >/dev/null"), check=check, worktree=True)
    assert goal.status().proof == "proved" and world.to_developer[-1].news.strip() == "M greeting.py"
    assert world.git("diff", "--name-only", "HEAD", BRANCH) == "greeting.py\n" and (await goal.verify()).holds
    assert world.goals.delete_archives(world.goals.archives()) == []


@pytest.mark.parametrize("lacks", ["repository", "commit", "identity", "git"])
async def test_what_git_lacks_is_told_before_any_model_call(world, monkeypatch, lacks):
    if lacks in ("repository", "commit"):
        remove(world.project / ".git")
    if lacks == "commit":
        world.git("init", "-q")
    if lacks == "identity":
        (world.root / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    if lacks == "git":
        monkeypatch.setenv("PATH", "")
    with pytest.raises(UserError, match=lacks) as failure:
        await world.goals.start(TERMS)
    assert failure.value.cause == "git" and not world.model.requests and not list(world.home.glob("worktrees/*/*"))


async def test_no_hook_that_the_developer_may_have_written_runs_outside_the_sandbox(world):
    for hook in ("post-checkout", "pre-commit", "reference-transaction", "post-index-change"):
        world.put(f"hooks/{hook}", f"#!/bin/sh\ntouch '{world.root}/ran'\n").chmod(0o755)
    world.commit_all()
    world.git("config", "core.hooksPath", "hooks")
    assert (await world.run(FIX, worktree=True)).status().status == "achieved" and not (world.root / "ran").exists()


@pytest.mark.parametrize("loose", ["", "an edit", "a new file", "a commit", "a deleted branch"])
async def test_cleaning_removes_the_worktree_but_never_work_that_is_on_no_branch(world, loose):
    worktree = Path((await world.run(FIX, worktree=True, check=PYTEST)).status().worktree)
    if loose in ("an edit", "a new file", "a commit"):
        (worktree / ("new.txt" if "new" in loose else "greeting.py")).write_text("mine")
    if loose == "a commit":
        world.git("-C", str(worktree), "commit", "-qam", "mine")
    if loose == "a deleted branch":
        world.git("branch", "-D", BRANCH)
    told = world.goals.delete_archives(world.goals.archives())
    assert bool(told) == worktree.exists() == bool(world.goals.archives()) == bool(loose)
    if not loose:
        assert commits(world) == [GOAL] and len(world.git("worktree", "list").splitlines()) == 1
        assert not [*world.home.glob("worktrees/*/[!.]*"), *world.home.glob("runs/*")]


async def test_a_goal_whose_worktree_is_gone_never_touches_the_checkout(world):
    goal = await world.run(FIX, review=GO_ON, worktree=True)
    shutil.rmtree(goal.status().worktree)
    for attempt in (world.goals.resume(), world.goals.choose().send(Rollback(0)), world.goals.follow_up(TERMS)):
        with pytest.raises(UserError, match=BRANCH):
            await attempt
    assert [file.name for file in world.goals.choose().diff().files] == ["greeting.py"]
    assert (
        world.goals.delete_archives(world.goals.archives()) == []
        and len(world.git("worktree", "list").splitlines()) == 1
    )


@pytest.mark.parametrize(
    ("goal", "slug"),
    [
        ("修复登录页面", "xiu-fu-deng-lu-ye-mian"),
        ("给greeting.py添加测试", "gei-greeting-py-tian-jia-ce-shi"),
        ("Don’t drop the café's Größe", "dont-drop-the-cafes-grosse"),
        ("？！", "goal"),
    ],
)
def test_a_branch_is_named_after_a_goal_in_any_script(goal, slug):
    assert slug_of(goal) == slug


@given(st.text(max_size=80))
def test_any_goal_gives_a_plain_branch_name(text):
    assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", slug_of(text)) and len(slug_of(text)) <= 32


def test_two_that_clear_an_abandoned_worktree_leave_the_new_one_of_its_name(world):
    checkout = world.places
    places = create_worktree(checkout, GOAL)
    update_record(places, starter=(os.getpid(), 0.0))
    with ThreadPoolExecutor() as pool:
        with naming_lock(checkout):
            late = pool.submit(remove_abandoned_worktrees, checkout)
            assert not wait([late], timeout=0.3).done
            update_record(places, starter=this_process())  # as when the other has removed it, and made it anew
        assert late.result() == [] and is_there(places)


async def test_the_worktree_of_an_ended_goal_is_not_abandoned_though_its_starter_was_killed(world):
    await world.run(FIX, worktree=True)
    [(places, _)] = worktrees_of(world.places)
    update_record(places, starter=(os.getpid(), 0.0))
    assert remove_abandoned_worktrees(world.places) == [] and is_there(places)
