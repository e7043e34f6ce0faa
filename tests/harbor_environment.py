"""An environment for Harbor that is no container: a folder, which bubblewrap shows at the paths that Harbor expects."""

import asyncio
import os
import shutil
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult

OWN_FOLDERS = ("app", "logs", "tests", "solution", "installed-agent")


class Local(BaseEnvironment):
    @staticmethod
    def type():
        return "local"

    def _validate_definition(self):
        pass

    def _on_disk(self, path):
        return Path(os.environ["TESTS_ENVIRONMENT"], str(path).lstrip("/"))

    async def start(self, force_build):
        shutil.copytree(self.environment_dir, self._on_disk("app"))
        for name in (*OWN_FOLDERS, "logs/agent", "logs/verifier", "logs/artifacts"):
            self._on_disk(name).mkdir(exist_ok=True)

    async def stop(self, delete):
        pass

    async def upload_file(self, source_path, target_path):
        shutil.copy(source_path, self._on_disk(target_path))

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, self._on_disk(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path, target_path):
        shutil.copy(self._on_disk(source_path), target_path)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(self._on_disk(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        words = ["bwrap", "--die-with-parent"]
        for name in {path.name for path in Path("/").iterdir()} - set(OWN_FOLDERS):
            words += ["--dev-bind-try", f"/{name}", f"/{name}"]
        for name in OWN_FOLDERS:
            words += ["--bind", str(self._on_disk(name)), f"/{name}"]
        # As in a container, none of Harbor's own variables is there unless it is handed over.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("NEXFORGE", "DEEPSEEK"))}
        process = await asyncio.create_subprocess_exec(
            *(*words, "--chdir", cwd or "/app", "bash", "-c", command),
            env=inherited | (self._merge_env(env) or {}),
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        out, errors = await process.communicate()
        return ExecResult(stdout=out.decode(), stderr=errors.decode(), return_code=process.returncode)
