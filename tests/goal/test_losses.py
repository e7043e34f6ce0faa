"""Whatever a command does, the user's work comes back. And what the user saves meanwhile stays theirs."""

import os
import threading
from pathlib import Path

import pytest

from nexforge import Terms
from nexforge.commands import Commit, Discard, Rollback
from nexforge.snapshots import safekeeping
from nexforge.snapshots.writers import Writer, Writers
from tests.chat.face import open_face
from tests.parts import need
from tests.world import FIX, PLAN, PYTHON, REPORT, WRONG, eventually, shell, write

WAIT = "touch in.log; until [ -e go.log ]; do sleep 0.05; done"
LARGE = os.urandom(1_500_000)
FILES = 2  # of /rewind's choices


@pytest.fixture
def world(world):
    world.put(".gitignore", "*.log\n*.db\ndata/\nnode_modules/\n")
    world.put("notes.md", "old\n")
    world.make_repository()
    return world


def with_history(world):
    world.git("switch", "-qc", "side")
    world.git("commit", "-qm", "side", "--allow-empty")
    world.git("switch", "-q", "main")
    world.git("tag", "-am", "release", "v1")
    for number in range(2):
        world.put("notes.md", f"stashed {number}\n")
        world.git("stash", "-q")
    world.git("commit", "-qm", "unpushed", "--allow-empty")
    world.put("notes.md", "staged\n")
    world.git("add", "notes.md")
    world.put("notes.md", "staged, and more\n")


def git_state(world):
    questions = (
        ["for-each-ref"],
        ["stash", "list"],
        ["diff", "--cached"],
        ["diff"],
        ["branch"],
        ["fsck", "--no-dangling"],
    )
    return [world.git(*arguments) for arguments in questions]


def meanwhile_the_user(world, action):
    def act():
        eventually(lambda: world.has("in.log"))
        action()
        world.put("go.log", "")

    threading.Thread(target=act, daemon=True).start()


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "git reset -q --hard HEAD~1",
        "git branch -D side; git tag -d v1; git stash clear; git reset -q; "
        "git reflog expire --expire=now --all; git gc -q --prune=now",
        "git stash drop 'stash@{1}'",
        "git stash -q",
        "git commit -qam mine && git switch -qc other",
        "git commit -q --amend -m reworded",
        "rm -rf .git",
        "rm -rf .git; git init -q; git add -A; git commit -qm anew",
    ],
)
async def test_gits_state_comes_back_with_a_rollback(world, tracing, command):
    with_history(world)
    before = git_state(world)
    await world.run(shell(command), FIX)
    assert "Put back in git" in await world.roll_back(0)
    assert git_state(world) == before


@pytest.mark.parametrize("has_upstream", [False, True])
async def test_a_rollback_names_gits_config_only_if_that_has_changed(world, has_upstream):
    world.configure(goal={"sandbox": "off"})  # a sandbox keeps the config read-only
    world.git("branch", "--track" if has_upstream else "--no-track", "side", "main")
    config = world.read(".git/config")
    await world.run(shell("git branch -D side"), FIX)
    assert f"Files put back: {1 + has_upstream}." in await world.roll_back(0)
    assert world.read(".git/config") == config and "side" in world.git("branch")


@pytest.mark.slow
async def test_the_undo_of_a_rollback_brings_the_developers_commit_back(world):
    await world.run(FIX, shell("git commit -qam developer"))
    after = git_state(world)
    await world.roll_back(0)
    assert "developer" not in world.git("log") and not world.git("status", "--porcelain")
    await world.roll_back("undo")
    assert git_state(world) == after


@pytest.mark.slow
async def test_a_branch_that_the_user_has_moved_since_stays_and_the_lost_commit_gets_a_name(world):
    world.git("commit", "-qm", "unpushed", "--allow-empty")
    await world.run(shell("git reset -q --hard HEAD~1"), FIX)
    world.git("commit", "-qm", "later", "--allow-empty")
    assert "nf-rescued-" in await world.roll_back(0)
    assert "later" in world.git("log", "-1") and "unpushed" in world.git("log", "--branches")


async def test_the_users_commit_during_a_command_stays(world, tracing):
    meanwhile_the_user(world, lambda: world.git("commit", "-qm", "mine", "--allow-empty"))
    await world.run(shell(WAIT), FIX)
    await world.roll_back(0)
    assert "mine" in world.git("log", "-1")


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", ["git clean -fdxq", "rm -rf app.db data node_modules; mkdir data; echo new > app.db"]
)
async def test_ignored_files_of_any_size_and_number_come_back(world, tracing, command):
    world.put("app.db", LARGE)
    world.put("node_modules/left/index.js", "1")
    for number in range(2100):
        world.put(f"data/{number % 7}/{number}.csv", str(number))
    await world.run(shell(command), FIX)
    await world.roll_back(0)
    assert (world.project / "app.db").read_bytes() == LARGE and world.read("node_modules/left/index.js") == "1"
    assert len(list(world.project.glob("data/*/*.csv"))) == 2100 and (world.project / "app.db").stat().st_nlink == 1


async def test_no_link_outlasts_a_goal_that_deleted_nothing(world):
    world.put("app.db", LARGE)
    await world.run(shell("true"), FIX)
    assert (world.project / "app.db").stat().st_nlink == (world.project / ".git/HEAD").stat().st_nlink == 1


async def test_links_are_kept_in_the_project_where_the_home_is_on_another_disk(world, monkeypatch):
    need("sandbox")
    monkeypatch.setattr(safekeeping, "keeping_folder", lambda places, store: places.local / "kept" / store.stem)
    world.put("app.db", LARGE)
    await world.run(shell("git clean -fdxq"), FIX)
    await world.roll_back(0)
    assert (world.project / "app.db").read_bytes() == LARGE


@pytest.mark.slow
def test_what_a_command_deleted_before_a_kill_comes_back(world):
    world.put("app.db", LARGE)
    world.git("branch", "side")
    world.script([PLAN], [shell(f"rm app.db; git branch -D side; {WAIT}")])
    process = world.start("goal", "run", "Tidy", "--check", "true", "--yes")
    eventually(lambda: world.has("in.log"))
    process.kill()
    world.finish(process)
    assert world.nf("goal", "rollback", "0", "--yes").returncode == 0
    assert (world.project / "app.db").read_bytes() == LARGE and "side" in world.git("branch")


async def test_rewind_brings_back_git_and_ignored_files(world):
    with_history(world)
    world.put("app.db", LARGE)
    before = git_state(world)
    world.script(developer=[shell("git branch -D side; git stash clear; rm app.db"), REPORT])
    async with open_face(world) as face:
        await face.type("Tidy up")
        await face.type("/rewind", 0, FILES, True)
    assert git_state(world) == before and (world.project / "app.db").read_bytes() == LARGE


@pytest.mark.slow
async def test_what_the_user_saves_during_a_command_is_neither_committed_nor_reverted(world, tracing):
    meanwhile_the_user(world, lambda: (world.put("notes.md", "mine\n"), world.put("salaries.csv", "Ada")))
    goal = await world.run(shell(f"echo 1 > made.txt; {WAIT}"), FIX)
    told = (await goal.send(Commit())).text
    assert world.git("show", "--name-only", "--format=").split() == ["greeting.py", "made.txt"]
    assert ("salaries.csv" in told) == (tracing == "untraced")
    assert "salaries.csv" in await world.roll_back(0)
    assert (world.read("notes.md"), world.read("salaries.csv"), world.read("greeting.py")) == ("mine\n", "Ada", WRONG)


@pytest.mark.slow
async def test_a_file_that_no_command_named_is_the_goals_if_traced_and_else_on_the_users_word(world, tracing):
    world.put("make.py", "import os\nopen('draft', 'w').close()\nos.rename('draft', 'gener' + 'ated.txt')\n")
    goal = await world.run(shell(f"{PYTHON} make.py"), FIX)
    assert ("generated.txt" in await goal.question_of_doubt(Rollback(0))) == (tracing == "untraced")
    await goal.send(Rollback(0))
    assert world.has("generated.txt") == (tracing == "untraced")
    await goal.send(Rollback(0, with_uncertain=True))
    assert not world.has("generated.txt")


@pytest.mark.parametrize("tracing", ["traced"], indirect=True)
async def test_the_tracer_sees_every_way_to_write(world, tracing):
    for name in ("linked", "moved/inner", "mode", "cut", "gone"):
        world.put(name, "old")
    (world.project / "link").symlink_to("linked")
    ways = "echo 1 >> link; mv moved there; chmod +x mode; truncate -s0 cut; rm gone; ln -s x soft; ln notes.md hard"
    goal = await world.run(shell(f"{ways}; mkdir sub && cd sub && sed -i s/Hello/Hi/ ../greeting.py; yes | head -1"))
    expected = "cut gone greeting.py hard linked mode moved/inner soft there/inner"
    assert [file.name for file in goal.diff().files] == expected.split() and world.to_developer[1].news.strip() == "y"


@pytest.mark.parametrize(
    ("command", "name", "writer"),
    [
        ("sed -i s/a/b/ ./src/app.py", "src/app.py", Writer.AGENT),
        ("cp a 'my notes.md'", "my notes.md", Writer.AGENT),
        ("black src/*.py", "src/app.py", Writer.AGENT),
        ("npm install left-pad", "package-lock.json", Writer.AGENT),
        ("django-admin startapp shop", "shop/models.py", Writer.AGENT),
        ("git reset --hard", "src/app.py", Writer.AGENT),
        ("git reset --hard", "src/new.py", Writer.UNCERTAIN),
        ("pytest src", "src/app.py", Writer.UNCERTAIN),
        ("ls * .", "thesis.md", Writer.UNCERTAIN),
        ("cat data.py", "a.py", Writer.UNCERTAIN),
    ],
)
def test_an_untraced_command_has_written_what_it_names(command, name, writer):
    assert (
        Writers([f"?{command}"], Path("/p"), is_private=False).of_file(name, (), {"src/": {"src/app.py": (0, 0, 0, 0)}})
        is writer
    )


@pytest.mark.slow
async def test_discard_and_clean_keep_and_name_each_only_copy(world):
    world.put("draft.txt", "never committed")
    world.put("app.db", LARGE)
    await world.run(FIX, shell("rm draft.txt app.db notes.md"))
    world.git("checkout", ".")
    discarded = await world.run(FIX, worktree=True)
    world.put(f"{discarded.status().worktree}/mine.txt", "my notes")
    assert "mine.txt" in (await discarded.send(Discard())).text
    await world.run(FIX, write("data/ops.py", "ignored"), worktree=True)
    told = " ".join(world.goals.delete_archives(world.goals.archives()))
    assert all(name in told for name in ("draft.txt", "app.db", "data/ops.py")) and not world.goals.archives()
    kept = sorted(file.name for file in world.places.private.glob("set_aside/**/*") if file.is_file())
    assert kept == ["app.db", "draft.txt", "mine.txt", "ops.py"] and not list(world.home.glob("snapshots/*"))


@pytest.mark.slow
@pytest.mark.parametrize("system", ["layers", "no layers", "sandbox off"])
async def test_broken_code_changes_nothing_outside_its_view(world, monkeypatch, system):
    need("sandbox")
    if system == "no layers":
        monkeypatch.setattr("nexforge.system.sandbox._can_have_a_layer", lambda folder: False)
        monkeypatch.setattr("nexforge.snapshots.view._has_layers", lambda *_: False)
    world.configure(goal={"sandbox": "off" if system == "sandbox off" else "on"})
    precious = [world.put(name, "1") for name in ("../.cache/weights", "node_modules/kept", ".git/kept")]
    purge = "import subprocess\n\n\ndef purge(dry_run):\n    if dry_run:\n        return 'would delete'\n"
    world.put("purge.py", f"{purge}    subprocess.run(['rm', *{list(map(str, precious))}])\n")
    world.put("test_purge.py", "from purge import purge\n\nassert purge(True) == 'would delete'\n")
    tried = await world.goals.prove(Terms(checks=[f"{PYTHON} -B test_purge.py"]), base="HEAD")
    assert tried.proof == "proved" and all(file.exists() for file in precious)
