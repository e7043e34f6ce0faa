"""The real sandbox, around real commands."""

import os
import shlex
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from nexforge.config.keys import MASK, save_key
from nexforge.events import Notice, Output
from nexforge.goal.output.refusals import SandboxRefusals
from nexforge.system.sandbox import Right, Sandbox, seatbelt
from tests.parts import need
from tests.scripted_model import call
from tests.world import ACHIEVED, FIX, GO_ON, KEY, PLAN, PYTHON, REPORT, shell, write


async def told(world, command):
    need("sandbox")
    world.script([PLAN, ACHIEVED], [shell(command), FIX, REPORT])
    assert (await world.goal().run()).status == "achieved"
    return world.to_developer[1].news


@pytest.mark.slow
async def test_writes_go_to_the_project_the_temporary_folder_and_caches_and_nowhere_else(world):
    world.commit_all()
    world.put(world.root / "extra/.keep", "")
    world.configure(goal={"sandbox_writable": ["~/extra"]})
    allowed = ["here", "$(mktemp -d)/x", "~/.cache/x", "~/extra/x", ".git/x"]
    denied = ["~/x", "~/.nexforge/x", ".nexforge/x", ".nexforge/goal/x", ".git/hooks/x", ".git/config"]
    output = await told(
        world, "".join(f"touch {path} && echo wrote {n}.; " for n, path in enumerate(allowed + denied)) + "true"
    )
    assert [f"wrote {n}." in output for n in range(len(allowed + denied))] == [True] * len(allowed) + [False] * len(
        denied
    )


async def test_the_walls_cannot_be_moved_or_mounted_away(world):
    output = await told(world, "mv .nexforge gone || echo stays; mount -o remount,rw ~ ; touch ~/x || echo shut")
    assert "stays" in output and "shut" in output


async def test_a_link_in_place_of_a_writable_folder_opens_nothing(world):
    need("sandbox")
    world.configure(goal={"sandbox_writable": ["later"]})
    world.script([PLAN, GO_ON], [shell("ln -s ~ later"), shell("touch ~/x"), REPORT])
    await world.goal(max_rounds=1).run()
    assert "Read-only" in world.to_developer[2].news and not (world.root / "x").exists()


async def test_a_check_is_confined_too(world):
    need("sandbox")
    world.script([PLAN, ACHIEVED], [REPORT])
    assert (await world.goal(["touch ~/by-check"], max_rounds=1).run()).status == "limit"
    assert not (world.root / "by-check").exists()


@pytest.mark.slow
@pytest.mark.parametrize("is_linked", [False, True])
def test_neither_the_key_file_nor_the_programs_own_environment_can_be_read(world, is_linked):
    need("sandbox")
    if is_linked:
        world.places.key_file.symlink_to(world.root / "keys.toml")
    save_key(world.places.key_file, "qwen", "sk-saved-0123456789")
    look = "cat ~/.nexforge/auth.toml ~/keys.toml /proc/[0-9]*/environ | tr '\\0' '\\n' | grep -a 'sk-\\|^HOME=' | rev"
    world.script([PLAN, ACHIEVED], [shell(look), REPORT])
    assert world.nf("goal", "run", "Look", "--check", "true", "--yes").returncode == 0
    output = world.to_developer[1].news[::-1]
    assert "HOME=" in output and KEY not in output and "sk-saved" not in output


@pytest.mark.parametrize("network", [True, False])
async def test_the_network_is_on_unless_it_is_turned_off(world, network):
    world.configure(goal={"sandbox_network": network})
    connect = (
        f"import socket; socket.create_connection(('127.0.0.1', {world.model.url.rpartition(':')[2]})); print(6*7)"
    )
    assert ("42" in (await told(world, f"{PYTHON} -c {shlex.quote(connect)}")).split()) == network


@pytest.mark.slow
def test_where_the_sandbox_does_not_work_auto_says_so_and_on_refuses(world, monkeypatch):
    world.put(world.root / "bin/bwrap", "#!/bin/sh\nexit 1\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{world.root / 'bin'}{os.pathsep}{os.environ['PATH']}")
    world.script([PLAN, ACHIEVED], [FIX, REPORT])
    done = world.nf("goal", "run", "Greet", "--yes", "--json")
    assert done.returncode == 0 and "no working sandbox" in done.stderr and '"sandbox":"none"' in done.stdout
    world.configure(goal={"sandbox": "on"})
    done = world.nf("goal", "run", "Greet", "--yes")
    assert done.returncode == 2 and "install bubblewrap" in done.stderr.lower() and len(world.to_director) == 2


async def test_a_command_cannot_write_the_mask_back(world):
    world.put(".env", KEY)
    assert "would destroy the key" in await world.use("run_shell", command=f"echo '{MASK}' > .env")
    assert world.read(".env") == KEY


def test_a_seatbelt_profile_holds_no_path_and_ends_with_the_deepest_rule():
    odd = Path('/p/") (allow default) ("')
    _, _, profile, *parameters = seatbelt([(Path("/p"), Right.WRITE), (odd, Right.NOTHING)], network=True)
    assert parameters == ["-D", "P0=/p", "-D", f"P1={odd}"] and "/p" not in profile
    assert profile.endswith('(deny file-read* file-write* (subpath (param "P1")))')


@pytest.mark.slow
async def test_all_that_git_would_execute_is_read_only_and_a_commit_still_works(world):
    world.commit_all()
    world.git("clone", "-q", ".", "../library")
    world.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", "../library", "vendor/library")
    world.git("init", "-q", "--template=", "cloned/inside")
    world.git("-C", "cloned/inside", "config", "core.hooksPath", "own-hooks")
    world.git("config", "include.path", str(world.put("shared.gitconfig", "")))
    (world.project / ".git/hooks/pre-push").symlink_to(world.put("scripts/before-push", "true"))
    executed = [
        ".git/modules/vendor/library/hooks/pre-commit",
        ".git/modules/vendor/library/config",
        "vendor/library/.git",
        "cloned/inside/.git/config",
        "cloned/inside/.git/hooks/pre-commit",
        "cloned/inside/own-hooks/pre-commit",
        "shared.gitconfig",
        "scripts/before-push",
    ]
    writes = "".join(f"echo >> {name} && echo WROTE; " for name in executed)
    commit = "git -c user.name=a -c user.email=a@example.invalid commit -qm more && echo committed"
    output = await told(world, f"{writes} mv .git old && echo WROTE; {commit}")
    assert "WROTE" not in output and output.count("Read-only") == len(executed) and "committed" in output


async def test_a_file_tool_does_not_write_a_hook_either(world):
    need("sandbox")
    world.commit_all()
    world.git("config", "core.hooksPath", ".githooks")
    world.script([PLAN, ACHIEVED], [write(".githooks/pre-commit", "true"), FIX, REPORT])
    await world.goal().run()
    assert "Git would execute" in world.to_developer[1].news and not world.has(".githooks/pre-commit")


@pytest.mark.slow
async def test_uvx_works_and_cannot_change_the_users_own_tools(world):
    with zipfile.ZipFile(world.project / "hello-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("hello.py", "def main(): print('hello from a tool')")
        wheel.writestr("hello-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: hello\nVersion: 1\n")
        wheel.writestr("hello-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("hello-1.dist-info/entry_points.txt", "[console_scripts]\nhello = hello:main\n")
        wheel.writestr("hello-1.dist-info/RECORD", "")
    uvx = shlex.join([str(Path(sys.executable).with_name("uvx")), "--offline", "--python", sys.executable])
    assert "hello from a tool" in await told(world, f"{uvx} --from ./hello-1-py3-none-any.whl hello")
    assert not (world.root / ".local/share/uv").exists()


@pytest.mark.slow
async def test_git_works_in_a_linked_worktree_of_the_users_but_for_its_hooks(world):
    world.make_repository()
    world.project.rename(main := world.root / "main")
    world.git("-C", str(main), "worktree", "add", "-qb", "side", str(world.project))
    output = await told(
        world, "touch new && git add new && git commit -qm inside; touch ../main/.git/hooks/x ../main/x"
    )
    assert world.git("log", "-1", "--format=%s", "side") == "inside\n" and output.count("Read-only") == 2


@pytest.mark.slow
async def test_the_user_is_told_once_what_was_refused_and_how_to_allow_it(world):
    need("sandbox")
    world.configure(goal={"sandbox_network": False})
    world.put("notes.txt", "Read-only file system: '/a/file/that/is/only/read'")
    refused, read = shell("/usr/bin/touch ~/outside"), call("read_file", path="notes.txt")
    await world.run(refused, read, refused, shell("echo 'Temporary failure in name resolution'"), FIX)
    write_notice, network_notice = (each.text for each in world.seen(Notice) if each.cause == "sandbox_refused")
    assert f"write to {world.root}/outside\n" in write_notice and "goal.sandbox_writable" in write_notice
    assert "goal.sandbox_network" in network_notice


def test_on_macos_pnpms_store_is_writable_and_swift_starts_no_sandbox_of_its_own(world, monkeypatch):
    for name in ("pnpm", "swift"):
        world.put(world.root / "bin" / name, '#!/bin/sh\necho "$@"\n').chmod(0o755)
    monkeypatch.setenv("PATH", f"{world.root / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setattr("nexforge.system.sandbox._ON_MACOS", True)
    monkeypatch.setattr(tempfile, "tempdir", str(world.root))
    confined = Sandbox(world.places, active=True)
    words = confined.around(["true"])
    [number] = [word.partition("=")[0] for word in words if word.endswith("/Library/pnpm/store")]
    assert f'(allow file-read* file-write* (subpath (param "{number}")))' in words[2]
    ran = subprocess.run("swift test -q; swift --version", shell=True, env=confined.variables(), capture_output=True)
    assert ran.stdout == b"test --disable-sandbox -q\n--version\n"


def test_a_sandbox_inside_seatbelt_is_explained(world):
    refused = Output("developer", "sandbox-exec: sandbox_apply: Operation not permitted")
    assert "--disable-sandbox" in SandboxRefusals(Sandbox(world.places, active=True), True).notice_for(refused).text
