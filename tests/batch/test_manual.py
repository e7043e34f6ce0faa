import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from nexforge.batch.file import read_batch
from nexforge.goal.roles.outside.presets import PRESETS
from tests.scripted_model import http_error
from tests.world import ACHIEVED, FIX, PLAN, REPORT, ROOT

PAGE = (ROOT / "manual/scripts.md").read_text()


def test_the_example_file_is_read(world):
    file = world.put("jobs.toml", PAGE.split("```toml")[1].split("```")[0])
    assert [entry.name for entry in read_batch(file, world.config()).entries] == ["billing", "shop-v2"]


@pytest.mark.slow
@pytest.mark.parametrize(("plan", "code", "told"), [(PLAN, 0, "# Receipt: Achieved"), (http_error(401), 4, "Paused")])
def test_the_ci_jobs_commands_leave_a_summary(world, plan, code, told):
    world.script(director=[plan, ACHIEVED], developer=[FIX, REPORT])
    path, summary = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]), world.root / "summary"
    variables = os.environ | {"PATH": path, "GITHUB_STEP_SUMMARY": str(summary)}
    steps = re.findall(r"run: ((?:nf|cat) .*)", PAGE)
    codes = [
        subprocess.run([shutil.which("sh"), "-c", step], env=variables, stdin=subprocess.DEVNULL).returncode
        for step in steps
    ]
    assert codes == [code, 0] and told in summary.read_text()


def test_each_presets_command_is_the_one_in_the_manual():
    page = (ROOT / "manual/reference/other-agents.md").read_text()
    for preset in PRESETS.values():
        assert all(
            part in page for part in (preset.command.split(" -c {")[0], preset.in_sandbox, preset.without_sandbox)
        )
