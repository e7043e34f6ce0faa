"""An example plugin: a tool, two slash commands and a skill. Copy this folder into ~/.nexforge/plugins/."""

import subprocess
from pathlib import Path

from nexforge.plugin import Plugin, Prompt


def register(plugin: Plugin) -> None:
    @plugin.tool(read_only=True)
    def recent_commits(count: int = 10) -> str:
        """The project's newest commits, one a line."""
        command = ["git", "log", "--format=%h %s", f"--max-count={count}"]
        return subprocess.run(command, cwd=plugin.project, capture_output=True, encoding="utf-8", check=True).stdout

    @plugin.command("log")
    def log(count: str) -> str:
        """Show the newest commits"""
        return recent_commits(int(count or 5))

    @plugin.command("notes")
    def notes(version: str) -> Prompt:
        """Have the release notes written"""
        return Prompt(f"Write the release notes for {version or 'the next version'}.")

    plugin.skills(Path(__file__).parent / "skills")
