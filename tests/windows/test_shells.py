"""Commands in each of Windows' shells. Git Bash is MSYS' own, in which Wine can run whatever needs no `fork`."""

import asyncio
import os
import sys

import pytest

from nexforge.base.errors import UserError
from nexforge.goal.roles.check_scripts import as_one_command
from nexforge.system.shells import current_shell, launch_for
from tests.scripted_model import hang
from tests.world import ACHIEVED, FIX, GOAL, PLAN, REPORT, RIGHT, eventually, shell, until

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="it is about Windows")
SHELLS = {"pwsh": "pwsh", "cmd": "cmd", "bash": os.getenv("TESTS_MSYS_BASH", "bash")}
ORPHAN = "import subprocess; subprocess.Popen(['sleep', '300'], creationflags=subprocess.DETACHED_PROCESS, env={})"


@pytest.fixture(params=SHELLS)
def kind(request, world, monkeypatch):
    monkeypatch.setenv("NEXFORGE_SHELL", SHELLS[request.param])
    return request.param


@pytest.fixture
def powershell(world, monkeypatch):
    monkeypatch.setenv("NEXFORGE_SHELL", "pwsh")


async def run(world, command, **more):
    is_msys = current_shell().kind == "bash" and command.startswith("python")
    told = await world.use("run_shell", command=f"exec {command}" if is_msys else command, **more)  # with no fork
    # The first PowerShell makes Wine start its desktop, which then counts as the command's process.
    return told if "orphan" in command else told.partition("\n[Ended 1 background")[0]


async def test_text_in_any_script_goes_in_and_comes_out_whole(world, kind):
    world.put("show.py", "import sys; print(*sys.argv[1:], '✓')")
    assert (await run(world, 'python show.py 你好 "a  b" naïve')).endswith("你好 a  b naïve ✓")


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
async def test_a_programs_output_is_read_in_utf8_or_the_old_code_page(world, encoding):
    world.put("output.txt", "错误：找不到指定的文件\r\n".encode(encoding))
    assert await run(world, "cat output.txt") == "错误：找不到指定的文件"


async def test_every_line_of_a_command_runs(world, kind):
    told = await run(world, "echo one\necho two\nexit 3")
    assert told.startswith("Error: Exit code 3.") and told.endswith("one\ntwo")


async def test_a_programs_exit_code_is_the_commands(world, kind):
    assert (await run(world, 'python -c "raise SystemExit(7)"')).startswith("Error: Exit code 7.")


async def test_the_model_is_told_its_shell(world, kind):
    async with world.chat() as chat:
        world.script(developer=[REPORT])
        await chat.send("Hello")
    title = {"pwsh": "PowerShell 7", "cmd": "cmd.exe", "bash": "Git Bash"}[kind]
    assert f"The system is Windows, and commands run in {title}." in world.to_developer[0].text


async def test_an_orphan_with_no_environment_ends_with_its_command(world, kind):
    world.put("orphan.py", ORPHAN)
    assert "background process" in await run(world, "python orphan.py") and not world.sleepers()


async def test_a_cancelled_command_takes_its_processes_with_it(world, kind):
    world.put("orphan.py", f"{ORPHAN}; subprocess.run(['sleep', '300'])")
    task = asyncio.create_task(run(world, "python orphan.py"))
    await until(lambda: len(world.sleepers()) == 2)
    task.cancel()
    await until(lambda: task.cancelled() and not world.sleepers())


def test_a_killed_nexforge_leaves_no_process(world):
    world.put("orphan.py", f"{ORPHAN}; subprocess.run(['sleep', '300'])")
    world.script(developer=[shell("python orphan.py", timeout=300), hang()])
    process = world.start("--auto", "Go")
    eventually(lambda: len(world.sleepers()) == 2)
    process.kill()
    eventually(lambda: not world.sleepers())


async def test_bash_gets_backslashes_and_quotes_as_written(world, monkeypatch):
    monkeypatch.setenv("NEXFORGE_SHELL", SHELLS["bash"])
    assert (await run(world, r"""printf '%s|' 'a\\b' "c \"d\"" '*'""")).endswith(r'a\\b|c "d"|*|')


@pytest.mark.parametrize(
    ("command", "start"),
    [
        ("Get-Item missing.txt", "Error: Exit code 1."),
        ("throw 'no'", "Error: Exit code 1."),
        ("no-such-program", "Error: Exit code 127."),
        ("if (", "Error: Exit code 2."),
        ('python -c "raise SystemExit(4)" | Select-Object -Last 1', "Error: Exit code 4."),
        ("python -c \"import sys; print('fine', file=sys.stderr)\" 2>&1", "fine"),
        ("'你好'; [pscustomobject]@{Size = 5}", "你好\n\nSize\n----\n   5"),
    ],
)
async def test_powershell_fails_when_its_last_program_or_statement_does(world, powershell, command, start):
    assert (await run(world, command)).startswith(start)


async def test_a_check_of_several_lines_stops_at_the_first_failure_in_powershell(world, powershell):
    told = await run(world, as_one_command('python -c "raise SystemExit(4)"\npython -c "print(\'went on\')"'))
    assert told.startswith("Error: Exit code 1.") and "went on" not in told


def test_git_bash_comes_first_then_powershell_and_never_wsl_or_a_program_in_the_project(world, monkeypatch):
    monkeypatch.delenv("NEXFORGE_SHELL")
    monkeypatch.setenv("PROGRAMFILES", str(world.root))
    monkeypatch.setenv("PATH", os.pathsep.join([".", str(world.root / "system"), str(world.root / "Tools/cmd")]))
    world.put("pwsh.exe", ""), world.put(world.root / "system/bash.exe", "")
    titles = [current_shell().title]
    for names in (["system/powershell.exe"], ["system/pwsh.exe"], ["Tools/cmd/git.exe", "Tools/bin/bash.exe"]):
        for name in names:
            world.put(world.root / name, "")
        titles.append(current_shell().title)
    assert titles == ["cmd.exe", "Windows PowerShell 5.1", "PowerShell 7", "Git Bash"]
    monkeypatch.setenv("NEXFORGE_SHELL", "powershell")
    with launch_for("make && make test") as chained, launch_for("echo '&&'") as plain:
        assert chained.words == "make && make test" and plain.words[0].endswith("powershell.exe")
    monkeypatch.setenv("NEXFORGE_SHELL", "fish")
    with pytest.raises(UserError, match="NEXFORGE_SHELL"):
        current_shell()


async def test_a_command_that_is_too_long_is_refused_with_the_limit(world):
    assert "30,000" in await run(world, "echo " + "x" * 40_000)


@pytest.mark.parametrize("name", ["pwsh", "cmd"])
def test_a_detached_goal_in_a_worktree_with_crlf_files_is_proved_and_merged(world, monkeypatch, name):
    monkeypatch.setenv("NEXFORGE_SHELL", name)
    for file in ("greeting.py", "test_greeting.py"):
        world.put(file, world.read(file).replace("\n", "\r\n"))
    world.git("init", "-q"), world.git("config", "core.autocrlf", "true")
    world.make_repository()
    world.script([PLAN, ACHIEVED], [FIX, shell("python -m pytest -q"), REPORT])
    assert (
        world.nf("goal", "run", GOAL, "--check", "python -m pytest -q", "--worktree", "--detach", "--yes").returncode
        == 0
    )
    assert '"proof":"proved"' in world.nf("goal", "wait", "--json").stdout and "1 passed" in world.to_developer[-1].news
    assert world.nf("goal", "merge", "--yes").returncode == 0
    assert (world.project / "greeting.py").read_bytes() == RIGHT.replace("\n", "\r\n").encode()
    assert world.nf("goal", "archive", "clean", "0", "--yes").returncode == 0
    assert not world.git("status", "--porcelain") and len(world.git("worktree", "list").splitlines()) == 1
