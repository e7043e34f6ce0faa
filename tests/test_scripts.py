import shutil
import subprocess
import sys

from tests.scripted_model import say
from tests.world import ROOT, skipped_on_windows


def test_the_run_script_keeps_the_callers_directory_arguments_and_stdin(world):
    checkout = world.root / "check out"
    shutil.copytree(ROOT / "scripts", checkout / "scripts")
    shutil.copy(ROOT / "pyproject.toml", checkout)
    # An environment that is installed already: this interpreter, and the stamp that the script would have left.
    python = world.put(checkout / ".venv/bin/python", f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    subprocess.run('echo "$(pwd) $(cksum <pyproject.toml)" >.venv/installed', shell=True, cwd=checkout, check=True)
    world.put("msgspec.py", "raise SystemExit('a project file shadowed a library')")
    world.script(developer=[say("Hi.")])

    done = subprocess.run([checkout / "scripts/run", "two  spaces"], input=b"piped", capture_output=True, check=True)

    assert done.stdout == b"Hi.\n"
    assert world.to_developer[0].news == "two  spaces\n\npiped"
    assert str(world.project) in world.to_developer[0].text


def test_each_test_that_windows_skips_exists():
    for start in (start for starts in skipped_on_windows().values() for start in starts):
        file, _, name = start.partition("::")
        assert f"def {name.partition('[')[0]}" in (ROOT / "tests" / file).read_text(), start
