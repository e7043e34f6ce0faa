"""NexForge and its peers: each installed in an environment of its own, and pointed at a server on loopback."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parent.parent
MODEL, TASK = "scripted", "Do the work."
OURS, BARE, EMPTY_APP = "NexForge", "a bare httpx script", "an empty Textual app"
PYTHON_PACKAGES = {
    OURS: str(ROOT),
    BARE: "httpx",
    "nexforge-cli": "nexforge-cli==0.7.8",
    "mini-swe-agent": "mini-swe-agent==2.4.6",
}
NODE_PACKAGES = {"pi": "@mariozechner/pi-coding-agent@0.73.1", "Codex CLI": "@openai/codex@0.177.3"}

_BARE_SCRIPT = "import httpx, sys; httpx.post(sys.argv[1] + '/chat/completions', json={'messages': []})"
_EMPTY_APP = """
from textual.app import App
from textual.widgets import Static

class Empty(App):
    def compose(self):
        yield Static()

    def on_key(self, event):
        self.query_one(Static).update(event.character or "")

Empty().run()
"""


def install(folder):
    """A peer that the folder holds already is kept. NexForge is always the checkout as it stands."""
    for name, package in (PYTHON_PACKAGES | NODE_PACKAGES).items():
        place = _place(folder, name)
        if name != OURS and (place / "installed").exists():
            continue
        print(f"Installing {name}", file=sys.stderr)
        if name in NODE_PACKAGES:
            subprocess.run(["npm", "install", "--silent", "--no-audit", "--prefix", place, package], check=True)
        else:
            install_python_package(folder, name, package)
        (place / "installed").touch()


def install_python_package(folder, name, package):
    place = _place(folder, name)
    subprocess.run([sys.executable, "-m", "venv", place], check=True)
    subprocess.run([place / "bin/pip", "install", "-qq", package], check=True)


def _place(folder, name):
    return folder / name.lower().replace(" ", "-")


@dataclass
class Stage:
    """An empty home and project for one run."""

    installed: Path
    folder: Path
    url: str
    variables: dict = field(default_factory=dict)

    def __post_init__(self):
        self.home, self.project = self.folder / "home", self.folder / "project"
        self.home.mkdir(parents=True)
        self.project.mkdir()
        self.variables = {"HOME": str(self.home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
        self.variables |= {"TERM": "xterm-256color", "COLORTERM": "truecolor"}

    def put(self, name, text):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text, encoding="utf-8")

    def start(self, command, **streams):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL) | streams
        return subprocess.Popen(command, cwd=self.project, env=self.variables, start_new_session=True, **streams)

    def nf(self, *words):
        self.put(".nexforge/auth.toml", '[keys]\ndeepseek = "none"\n')  # as after a first start
        self.variables["NEXFORGE_BASE_URL"] = self.url
        return [self._program(OURS, "nf"), *words]

    def app(self, name):
        if name == EMPTY_APP:
            return [self._program(OURS, "python"), "-c", _EMPTY_APP]
        return self.nf() if name == OURS else self._nexforge_cli()

    def streaming_app(self, widget):
        return [self._program(OURS, "python"), str(ROOT / "benchmarks/bare_app.py"), self.url, widget]

    def one_shot(self, name):
        if name == OURS:
            return self.nf("--auto", "-p", TASK)
        if name == BARE:
            return [self._program(name, "python"), "-c", _BARE_SCRIPT, self.url]
        if name == "nexforge-cli":
            return [*self._nexforge_cli(), "--auto", "-p", TASK]
        return {"mini-swe-agent": self._mini, "pi": self._pi, "Codex CLI": self._codex}[name](name)

    def _program(self, name, program):
        return str(_place(self.installed, name) / ("node_modules/.bin" if name in NODE_PACKAGES else "bin") / program)

    def _nexforge_cli(self):
        entry = f'name = "bench"\ntype = "openai"\napi_key = "none"\nbase_url = "{self.url}"\nmodels = ["{MODEL}"]\n'
        self.put(".nexforge/models.toml", f"[[provider]]\n{entry}")
        self.variables["DEEPSEEK_API_KEY"] = "sk-none"  # or its app asks for one
        return [self._program("nexforge-cli", "nf"), "--provider", "bench"]

    def _mini(self, name):
        self.variables |= {"MSWEA_CONFIGURED": "true", "MSWEA_COST_TRACKING": "ignore_errors"}
        self.variables |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "OPENAI_API_KEY": "x", "OPENAI_API_BASE": self.url}
        return [self._program(name, "mini"), "-m", f"openai/{MODEL}", "-y", "--exit-immediately", "-t", TASK]

    def _pi(self, name):
        provider = {"baseUrl": self.url, "api": "openai-completions", "apiKey": "none", "models": [{"id": MODEL}]}
        self.put(".pi/agent/models.json", json.dumps({"providers": {"bench": provider}}))
        self.variables["PI_OFFLINE"] = "1"
        return [self._program(name, "pi"), "--provider", "bench", "--model", MODEL, "-p", TASK]

    def _codex(self, name):
        settings = [
            f'model = "{MODEL}"',
            'model_provider = "bench"',
            'sandbox_mode = "danger-full-access"',  # the others run their commands without a sandbox too
            "check_for_update_on_startup = false",
            "analytics.enabled = false",
            f'model_providers.bench = {{ name = "bench", base_url = "{self.url}", wire_api = "responses" }}',
        ]
        self.put(".codex/config.toml", "\n".join(settings))
        return [self._program(name, "codex"), "exec", "--skip-git-repo-check", TASK]
