"""NexForge as an agent of Harbor, which runs Terminal-Bench and DeepSWE: `harbor run -a nexforge.harbor:NexForge`.

This file runs in Harbor's process. It installs this copy of NexForge in the task's environment, and runs `nf` there.
"""

import importlib.metadata
import json
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import Any

from harbor.agents.agent_auth_resolution import ModelConnectionSpec, ProviderAccess
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent, NonZeroAgentExitCodeError, with_prompt_template
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext, ModelUsage

from nexforge.config.presets import PRESETS

FOLDER = "/installed-agent/nexforge"
EVENTS = "nexforge.jsonl"  # in the agent's logs

_PROVIDERS = {"dashscope": "qwen", "moonshot": "kimi", "zai": "glm"}  # where Harbor's name is not ours
# After these the task's score says nothing of NexForge's work, so Harbor is told of an error.
_BROKEN_OFF = ("key_refused", "balance", "director_failed", "no_reports", "unwritable", "error")
_NF = f'"$(command -v {FOLDER}/nf || command -v nf)"'
# In a Python of its own, so that the task's stays as it is. uv fetches one where the image has none that will do.
_INSTALL = f"""set -e
cd {FOLDER}
if python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' && python3 -m venv --clear venv; then
  venv/bin/python -m pip install --quiet -r requirements.txt
else
  export UV_UNMANAGED_INSTALL=$PWD/uv UV_PYTHON_INSTALL_DIR=$PWD/python PATH=$PWD/uv:$PATH
  command -v uv || curl -LsSf https://astral.sh/uv/install.sh | sh
  uv venv --quiet --clear --python 3.12 venv
  uv pip install --quiet --python venv/bin/python -r requirements.txt
fi
echo "$PWD/source" > "$(echo venv/lib/python3*/site-packages)/nexforge.pth"
venv/bin/python -m compileall -q source
printf '#!/bin/sh\\nexec {FOLDER}/venv/bin/python -P -m nexforge "$@"\\n' > nf
chmod -R a+rX . && chmod a+x nf
"""
# The container is the sandbox, and a task may have to change the whole machine. `/` is too large to be a project.
_PREPARE = """export NEXFORGE_HOME=$(mktemp -d)
printf '[goal]\\nsandbox = "off"\\n' > "$NEXFORGE_HOME/config.toml"
[ "$PWD" != / ] || cd "$(mktemp -d)"
"""


class Options(InstalledAgentOptions):
    """Each is given as `--agent-kwarg NAME=VALUE`, and is the flag of that name of `nf goal run`."""

    budget: float | None = None
    director: str | None = None
    max_rounds: int | None = None
    time_limit: str | None = None


class NexForge(BaseInstalledAgent):
    """It runs a task as a goal with no check of the user's, so it never sees the task's own tests."""

    capabilities = AgentCapabilities(base_url=True)
    options_model = Options
    MODEL_CONNECTION = ModelConnectionSpec(
        default_provider="deepseek",
        agent_provider_access=ProviderAccess(
            api_key_candidate_names=["NEXFORGE_API_KEY"], base_url_candidate_names=["NEXFORGE_BASE_URL"]
        ),
        api_key_destination_names={"default": "NEXFORGE_API_KEY"},
        base_url_destination_names={"default": "NEXFORGE_BASE_URL"},
    )

    @staticmethod
    def name() -> str:
        return "nexforge"

    def get_version_command(self) -> str:
        return f"{_NF} --version"

    def parse_version(self, stdout: str) -> str:
        return stdout.strip().rpartition(" ")[2]

    async def install(self, environment: BaseEnvironment) -> None:
        await self.ensure_system_dependencies(environment, ("bash", "curl", "git"))
        with tempfile.TemporaryDirectory(prefix="nf-") as folder:
            without_bytecode = shutil.ignore_patterns("__pycache__")
            shutil.copytree(Path(__file__).parent, Path(folder, "source/nexforge"), ignore=without_bytecode)
            needed = [each for each in importlib.metadata.requires("nexforge") or () if "extra ==" not in each]
            Path(folder, "requirements.txt").write_text("\n".join(needed), encoding="utf-8")
            await self.exec_as_root(environment, f"mkdir -p {FOLDER}")
            await environment.upload_dir(folder, FOLDER)
        await self.exec_as_root(environment, _INSTALL)

    @with_prompt_template  # type: ignore[untyped-decorator]
    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        logs = self.environment_logs_dir
        task, events = f"{logs}/task.md", shlex.quote(f"{logs}/{EVENTS}")
        await self._upload_config_text(environment, content=instruction, remote_path=task, filename="task.md")
        flags, variables = self._model()
        for name in ("budget", "director", "max_rounds", "time_limit"):
            if (value := getattr(self.options, name)) is not None:
                flags += [f"--{name.replace('_', '-')}", str(value)]
        goal = shlex.join(["goal", "run", "--file", task, "--yes", "--json", *flags])
        # The task's verifier judges the work, whatever the goal's ending.
        done = await self.exec_as_agent(
            environment, f"{_PREPARE}{_NF} {goal} > {events}; tail -n 1 {events}", variables
        )
        result = next((each for each in _events_in(done.stdout or "") if each["type"] == "result"), None)
        if not result or result["cause"] in _BROKEN_OFF:
            raise NonZeroAgentExitCodeError(result["reason"] if result else done.stderr or done.stdout)

    def populate_context_post_run(self, context: AgentContext) -> None:
        """From the events, so that a goal which Harbor's time limit has ended is counted too."""
        file = self.logs_dir / EVENTS
        events = _events_in(file.read_text("utf-8", "replace")) if file.is_file() else []
        requests = [each for each in events if each["type"] == "usage"]
        for name, value in _sums_of(requests).items():
            setattr(context, name, value)
        context.model_usage = {}
        for model in {each["model"] for each in requests}:
            context.model_usage[model] = ModelUsage(**_sums_of([each for each in requests if each["model"] == model]))
        for result in (each for each in events if each["type"] == "result"):
            context.metadata = {name: result[name] for name in ("status", "cause", "proof", "rounds")}

    def _model(self) -> tuple[list[str], dict[str, str]]:
        """The flags and the variables. A provider that NexForge has no preset for is known by its address."""
        connection = self.model_connection
        provider = _PROVIDERS.get(connection.provider, connection.provider)
        flags = ["--model", connection.model_id] if connection.model_id else []
        address = connection.inference_base_url
        if provider in PRESETS:
            flags += ["--provider", provider]
            address = connection.user_supplied_base_url
        elif not address:
            raise ValueError(f"NexForge does not know the provider {provider}. Give its address with --base-url.")
        variables = {"NEXFORGE_API_KEY": connection.api_key, "NEXFORGE_BASE_URL": address}
        return flags, {name: value for name, value in variables.items() if value}


def _events_in(text: str) -> list[dict[str, Any]]:
    """A goal that was killed may have left half a line."""
    events = []
    for line in text.split("\n"):
        try:
            event = json.loads(line)
        except ValueError:
            continue
        if isinstance(event, dict) and "type" in event:
            events.append(event)
    return events


def _sums_of(requests: list[dict[str, Any]]) -> dict[str, Any]:
    """The cost is unknown if that of one request is."""
    costs = [each["cost_usd"] for each in requests]
    return {
        "n_input_tokens": sum(each["prompt_tokens"] for each in requests),
        "n_cache_tokens": sum(each["cached_tokens"] for each in requests),
        "n_output_tokens": sum(each["output_tokens"] for each in requests),
        "cost_usd": None if None in costs else sum(costs),
    }
