"""`nf guard install`, `uninstall` and `status`. They need no key, and work with a broken config."""

import argparse
import contextlib
import os
import sys
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.base.prompts import prompt
from nexforge.base.text import AGENTS_FILE
from nexforge.base.wording import t
from nexforge.cli.console import agrees, is_terminal, read_line, show, tell
from nexforge.config.loading import load_config
from nexforge.config.places import Places
from nexforge.display.figures import parse_threshold
from nexforge.guard.call import object_in_file
from nexforge.guard.settings import HOST_TABLE, Host, SettingsFile
from nexforge.guard.status import parts_of, status_lines
from nexforge.system.programs import find_program


def run_guard(places: Places, arguments: argparse.Namespace) -> int:
    with contextlib.suppress(UserError):
        load_config(places)  # for its language
    project = places.project
    if arguments.verb == "status":
        show("\n".join(line for host in HOST_TABLE.values() for line in status_lines(project, host)))
    elif arguments.verb == "install":
        _install(project, arguments)
    else:
        return _uninstall(project, [HOST_TABLE[arguments.host]] if arguments.host else [*HOST_TABLE.values()])
    return 0


def _install(project: Path, arguments: argparse.Namespace) -> None:
    """Every file is read, and every question asked, before any is written."""
    hosts = [HOST_TABLE[arguments.host]] if arguments.host else _hosts_in_use(project)
    files = [SettingsFile(project, host, arguments.force) for host in hosts]
    can_ask, is_first = is_terminal(sys.stdin), not any(settings.events for settings in files)
    for settings in files:
        threshold = arguments.threshold
        if can_ask and settings.threshold and not (threshold or settings.events):
            threshold = _ask_threshold(settings)
        is_claude = settings.host.name == "claude"
        settings.install(threshold, is_claude and not (settings.has_other_status_line or _has_status_line(project)))
    has_rules = any(project.glob(AGENTS_FILE))
    adds_rules = arguments.agents_md or (can_ask and is_first and not has_rules and agrees(t("guard.ask_agents")))

    for settings in files:
        _save(settings, arguments.threshold)
    if adds_rules and has_rules:
        show(t("guard.agents_kept"))
    elif adds_rules:
        with (project / "AGENTS.md").open("x", encoding="utf-8") as file:
            file.write(prompt("context/agents", parts=prompt("context/parts")) + "\n")
        show(t("guard.agents_added"))


def _save(settings: SettingsFile, threshold_asked_for: int | None) -> None:
    host, backup = settings.host, settings.save()
    lines = [parts_of(settings)]
    if backup:
        lines.append(t("guard.backup", name=backup))
    if settings.disables_hooks:
        lines.append(t("guard.disabled", path=host.file))
    if threshold_asked_for and not settings.threshold:
        lines.append(t("guard.no_threshold"))
    if host.name == "claude" and not settings.has_our_status_line:
        lines.append(t("guard.status_line_kept"))
    elif host.name == "codex":
        lines += [t("guard.codex_trust"), t("guard.codex_sentence")]
    elif host.name == "gemini":
        lines.append(t("guard.gemini_note"))
    show(f"{host.title}: {t('guard.in_file' if settings.has_changed else 'guard.unchanged', path=host.file)}")
    show("\n".join(f"  {line}" for line in "\n".join(lines).split("\n")))


def _uninstall(project: Path, hosts: list[Host]) -> int:
    """One host's broken file does not keep the others' hooks in."""
    code = 0
    for host in hosts:
        try:
            settings = SettingsFile(project, host)
            settings.uninstall()
            settings.save()
            outcome = t("guard.removed" if settings.has_changed else "guard.not_installed", path=host.file)
            show(f"{host.title}: {outcome}")
        except UserError as error:
            tell(f"nf: {error}")
            code = 2
    return code


def _hosts_in_use(project: Path) -> list[Host]:
    """Those with a folder in the project, or else those on the PATH."""
    hosts = [host for host in HOST_TABLE.values() if (project / host.file).parent.is_dir()]
    hosts = hosts or [host for host in HOST_TABLE.values() if find_program(host.name)]
    if not hosts:
        raise UserError(t("guard.no_host"))
    return hosts


def _ask_threshold(settings: SettingsFile) -> int | None:
    while True:
        tell(t("guard.ask_threshold", host=settings.host.title, default=settings.threshold), end=" ")
        try:
            typed = (read_line() or "").strip()
            return parse_threshold(typed) if typed else None
        except UserError as error:
            tell(str(error))


def _has_status_line(project: Path) -> bool:
    """In one of Claude Code's other settings files, which the one that we write would override."""
    folders = project / ".claude", Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    return any(object_in_file(str(folder / "settings.json")).get("statusLine") for folder in folders)
