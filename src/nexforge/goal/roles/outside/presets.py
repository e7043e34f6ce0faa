"""The agents that are known by name."""

from msgspec import Struct

from nexforge.goal.roles.outside import formats

MINI_TASK, MINI_TRAJECTORY = "task.yaml", "trajectory.json"


class Preset(Struct, frozen=True):
    """How to run one known agent. `{folder}` in its command is the turn's temporary folder."""

    command: str
    format: formats.Format = formats.any_program
    in_sandbox: str = ""  # more options. Its own sandbox cannot start within ours
    without_sandbox: str = ""
    key_variable: str = ""  # without one it may use any provider
    home_variable: str = ""
    home: str = ""  # it keeps its login and its history there
    settings: tuple[str, ...] = ()  # in that folder. They can name programs that would later run outside the sandbox


UNKNOWN = Preset("")
PRESETS = {
    "codex": Preset(
        "codex exec --json --skip-git-repo-check",
        formats.codex,
        in_sandbox="--dangerously-bypass-approvals-and-sandbox",
        without_sandbox="--sandbox workspace-write",
        key_variable="OPENAI_API_KEY",
        home_variable="CODEX_HOME",
        home="~/.codex",
        settings=("config.toml", "hooks.json", "rules", "AGENTS.md"),
    ),
    "claude": Preset(
        "claude -p --output-format stream-json --verbose --permission-mode acceptEdits --allowedTools Bash",
        formats.claude,
        key_variable="ANTHROPIC_API_KEY",
        home_variable="CLAUDE_CONFIG_DIR",
        home="~/.claude",
        settings=("settings.json", "hooks", "plugins", "skills", "agents", "commands", "local", "CLAUDE.md"),
    ),
    "gemini": Preset(
        "GEMINI_CLI_TRUST_WORKSPACE=true gemini --approval-mode yolo --output-format stream-json",
        formats.gemini,
        key_variable="GEMINI_API_KEY",
        home="~/.gemini",
        settings=("settings.json", "extensions", "policies", ".env", "GEMINI.md"),
    ),
    "pi": Preset(
        "pi -p --mode json",
        formats.pi,
        home_variable="PI_CODING_AGENT_DIR",
        home="~/.pi/agent",
        settings=("settings.json", "models.json", "extensions", "bin", "git", "AGENTS.md"),
    ),
    "mini": Preset(
        f"mini -y --exit-immediately -c mini.yaml -c {{folder}}/{MINI_TASK} -o {{folder}}/{MINI_TRAJECTORY}"
    ),
}
