"""What is installed for a host, and what its hooks last found in this project."""

import time
from collections.abc import Iterator
from pathlib import Path

from nexforge.base.errors import UserError
from nexforge.base.wording import language, t
from nexforge.guard import memory
from nexforge.guard.call import object_in_file, text_at
from nexforge.guard.settings import Host, SettingsFile
from nexforge.guard.words import WORDS, say
from nexforge.system.programs import find_program


def status_lines(project: Path, host: Host) -> Iterator[str]:
    try:
        settings = SettingsFile(project, host)
    except UserError as error:
        yield f"✗ {host.title}: {error}"
        return
    if not settings.events:
        yield f"– {host.title}: {t('guard.not_installed')}"
        return
    faults = [t("guard.program_gone", path=path) for path in sorted(settings.programs) if not find_program(path)]
    missing = [event for event in host.events if event not in settings.events]
    if missing:
        faults.append(t("guard.events_missing", events=", ".join(missing)))
    if settings.disables_hooks:
        faults.append(t("guard.disabled", path=host.file))
    mark, detection = _detection(project, host)
    yield f"{'✗' if faults else mark} {host.title}: {t('guard.in_file', path=host.file)}"
    yield from (f"  {line}" for line in [parts_of(settings), *faults, detection])


def parts_of(settings: SettingsFile) -> str:
    parts = [t("guard.part_goal", threshold=settings.threshold)] if settings.threshold else []
    if settings.host.name != "codex":
        parts.append(t("guard.part_monitor"))
    if settings.has_our_status_line:
        parts.append(t("guard.part_gauge"))
    return " · ".join(parts)


def _detection(project: Path, host: Host) -> tuple[str, str]:
    """From real calls, which alone show that the host runs the hooks at all."""
    files = sorted(Path(memory.folder()).glob(f"{host.name}-*.json"), key=lambda file: -file.stat().st_mtime)
    for file in files:
        last = object_in_file(str(file))
        if (folder := text_at(last, "project")) and Path(folder).resolve().is_relative_to(project):
            when = time.strftime("%Y-%m-%d %H:%M", time.localtime(file.stat().st_mtime))
            if (fault := text_at(last, "fault")) in WORDS:
                return "✗", t("guard.detection_fails", time=when, cause=say(language(), fault))
            if "percent" in last:
                return "✓", t("guard.detection_works", time=when, percent=last["percent"])
    return "?", t("guard.untried_codex" if host.name == "codex" else "guard.untried")
