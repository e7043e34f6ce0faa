"""`nf doctor`: what works on this machine, and how to fix what does not. Only `--live` spends tokens."""

import asyncio
import contextlib
import locale
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from nexforge.agent.extensions.registry import Extensions
from nexforge.agent.project_rules import ProjectRules
from nexforge.base.errors import UserError
from nexforge.base.text import listed
from nexforge.base.wording import t
from nexforge.chat.voice.system import system_voice
from nexforge.cli.console import STDOUT, is_terminal, show
from nexforge.config.gaps import UNUSED, gap_lines
from nexforge.config.loading import Config
from nexforge.display.figures import Meter
from nexforge.events import Event, Notice
from nexforge.providers.discovery import KeyRefused, list_models
from nexforge.providers.endpoint import Endpoint, developer_endpoint, director_endpoint, require_usable
from nexforge.providers.local.installed import server_program
from nexforge.providers.trial import Trial, try_model
from nexforge.system.git import require_recent_git
from nexforge.system.permissions import Permissions
from nexforge.system.programs import find_program
from nexforge.system.sandbox import available_sandbox
from nexforge.system.shells import current_shell
from nexforge.tools.browser_session import find_browser, has_playwright
from nexforge.tools.workspace import Workspace

SMALLEST_TERMINAL = (80, 24)
_DIALECTS = {"chat_completions": "Chat Completions", "responses": "Responses", "anthropic": "Messages"}

Mark = Literal["✓", "!", "✗"]  # fine, worth knowing, broken


@dataclass(frozen=True)
class Finding:
    """One line of `nf doctor`."""

    mark: Mark
    topic: str
    text: str
    fix: str = ""


def doctor(load: Callable[[], Config], is_live: bool) -> int:
    mask: Callable[[str], str] = str
    try:
        config = load()
    except UserError as error:
        findings = [Finding("✗", "settings", str(error)), *_terminal()]
    else:
        findings = [
            *_settings(config),
            *asyncio.run(_servers(config, is_live)),
            _sandbox(config),
            *_shell(),
            *_git(),
            *_browser(config),
            *_voice(config),
            *_terminal(),
        ]
        mask = config.keys.mask
    for finding in findings:
        show(mask(f"{finding.mark} {t(f'doctor.topic_{finding.topic}')}{finding.text}"))
        if finding.fix:
            show(mask(f"  → {finding.fix}"))
    broken = sum(finding.mark == "✗" for finding in findings)
    verdict = t("doctor.broken", count=broken) if broken else t("doctor.fine")
    show(f"\n{verdict}")
    return int(bool(broken))


def _settings(config: Config) -> list[Finding]:
    findings = [Finding("!", "settings", warning) for warning in config.notices()]
    home = config.places.home
    if not os.access(next(folder for folder in (home, *home.parents) if folder.exists()), os.W_OK):
        findings.append(Finding("✗", "settings", t("doctor.home_read_only", path=home), t("doctor.fix_home")))
    return findings or [Finding("✓", "settings", t("doctor.read"))]


async def _servers(config: Config, is_live: bool) -> list[Finding]:
    models, added = await asyncio.gather(_models(config, is_live), _extensions(config))
    return models + added


async def _models(config: Config, is_live: bool) -> list[Finding]:
    findings: list[Finding] = []
    seen: set[str] = set()
    for find in (developer_endpoint, director_endpoint):
        try:
            if (endpoint := find(config)).name in seen:
                continue
            seen.add(endpoint.name)
            found = await _model(config, endpoint)
            findings += found
            if is_live and all(finding.mark != "✗" for finding in found):
                findings += _live(endpoint, await try_model(config, endpoint))
        except UserError as error:
            findings.append(Finding("✗", "endpoint", str(error)))
    return list(dict.fromkeys(findings))


async def _model(config: Config, endpoint: Endpoint) -> list[Finding]:
    try:
        require_usable(config, endpoint)
    except UserError as error:
        return [Finding("✗", "endpoint" if endpoint.is_served_by_us else "key", str(error))]
    if endpoint.installed:
        return [Finding("✓", "endpoint", f"{server_program()} · {endpoint.installed.file}")]
    provider, source = config.providers[endpoint.provider].title, config.keys.source_of(endpoint.provider)
    address = endpoint.base_url.rpartition("@")[2]
    try:
        names = await list_models(endpoint)
    except KeyRefused as error:
        fix = t("doctor.fix_key", source=source or config.places.models_file, provider=endpoint.provider)
        return [Finding("✗", "key", f"{provider} · {error}", fix)]
    except UserError as error:
        return [Finding("✗", "endpoint", str(error), t("doctor.fix_endpoint", url=address))]
    origin = t("doctor.key_from", source=source) if source else t("doctor.no_key")
    key = Finding("✓", "key", f"{provider} · {origin}")
    if not names:
        return [Finding("!", "endpoint", t("doctor.no_list", url=address), t("doctor.fix_no_list"))]
    if endpoint.model not in names:
        text = t("doctor.unlisted", url=address, model=endpoint.model)
        return [key, Finding("!", "endpoint", text, t("doctor.fix_model", names=listed(names, 8)))]
    return [key, Finding("✓", "endpoint", f"{address} · {endpoint.model}")]


def _live(endpoint: Endpoint, trial: Trial) -> Iterator[Finding]:
    def finding(mark: Mark, text: str, fix: str = "") -> Finding:
        return Finding(mark, "live", f"{endpoint.model} · {text}", fix)

    if trial.replies:
        yield finding(
            "✓",
            t("doctor.live_thinks" if trial.has_thought else "doctor.live_answers", dialect=_DIALECTS[trial.dialect]),
        )
    if trial.has_used_result:
        yield finding("✓", t("doctor.live_tools"))
    elif trial.failure:
        yield finding("✗", t("doctor.live_second_failed", cause=trial.failure) if trial.replies else trial.failure)
    elif trial.has_called:
        yield finding("✗", t("doctor.live_result_unused"), t("doctor.fix_live_model"))
    else:
        yield finding("✗", t("doctor.live_no_call"), t("doctor.fix_live_tools"))
    yield from (finding("!", notice) for notice in trial.notices)
    meter = Meter()
    for usage in trial.usage:
        meter.add(usage)
    tokens = f"{meter.prompt_tokens + meter.output_tokens:,}"
    if meter.unpriced and endpoint.is_paid:
        yield finding("!", t("doctor.live_unpriced", tokens=tokens), t("doctor.fix_price"))
    elif trial.usage:
        yield finding("✓", t("doctor.live_cost", tokens=tokens, cost=meter.cost))


async def _extensions(config: Config) -> list[Finding]:
    notices: list[object] = []
    async with contextlib.aclosing(Extensions(config, notices.append)) as extensions:
        await asyncio.gather(*(server.settle() for server in extensions.servers))
        notices.clear()  # each server and plugin gets a line of its own
        findings = []
        for server, tools in extensions.offered().items():
            name = server.settings.name
            if server.cause:
                findings.append(Finding("✗", "mcp", f"{name} · {server.cause}", t("doctor.fix_mcp")))
            else:
                count = t("mcp.tools", count=len(tools), total=len(server.tools))
                findings.append(
                    Finding("✓", "mcp", f"{name} · {t('mcp.state_off') if server.state == 'off' else count}")
                )
        findings += [Finding("!", "mcp", notice.text) for notice in notices if isinstance(notice, Notice)]
        findings = findings or [Finding("✓", "mcp", t("doctor.no_servers"))]
        findings += [Finding("✓", "plugin", plugin.name) for plugin in extensions.plugins]
        findings += _team_files(config, extensions)
        return findings + [Finding("✗", "plugin", problem, t("doctor.fix_plugin")) for problem in extensions.problems]


def _team_files(config: Config, extensions: Extensions) -> list[Finding]:
    notices: list[Event] = []
    rules = ProjectRules(
        Workspace(config.places, config.keys, permissions=Permissions.of(config)), config, notices.append
    )
    counts = {
        "rules": len(rules.all_files),
        "commands": len(extensions.command_files),
        "skills": len(extensions.skills),
        "guards": len(config.permission_rules),
        "hooks": len(config.settings.hooks),
    }
    loaded = " · ".join(t(f"doctor.team_{kind}", count=count) for kind, count in counts.items() if count)
    findings = [Finding("✓", "team", loaded)] if loaded else []
    unreadable = [each.text for each in notices if isinstance(each, Notice) and each.cause != UNUSED]
    return findings + [
        Finding("!", "team", line) for line in (*unreadable, *gap_lines([*extensions.gaps, *rules.gaps]))
    ]


def _sandbox(config: Config) -> Finding:
    wanted = config.settings.goal.sandbox
    if wanted == "off":
        return Finding("!", "sandbox", t("doctor.sandbox_off"), t("doctor.fix_sandbox_off"))
    if name := available_sandbox():
        return Finding("✓", "sandbox", name)
    if sys.platform == "win32":
        cause = "windows"
    else:
        cause = "refused" if find_program("bwrap") else "missing"
    return Finding("✗" if wanted == "on" else "!", "sandbox", t("doctor.no_sandbox"), t(f"doctor.fix_sandbox_{cause}"))


def _shell() -> Iterator[Finding]:
    """Only on Windows is there a choice."""
    if os.name == "nt":
        try:
            shell = current_shell()
        except UserError as error:
            yield Finding("✗", "shell", str(error))
        else:
            mark: Mark = "✓" if shell.kind in ("bash", "pwsh") else "!"
            yield Finding(mark, "shell", f"{shell.title} · {shell.path}", t("doctor.fix_shell") if mark == "!" else "")


def _git() -> Iterator[Finding]:
    """Chat and goals do without it, so its lack breaks nothing."""
    try:
        require_recent_git()
    except UserError as error:
        yield Finding("!", "git", str(error), t("doctor.fix_git"))


def _browser(config: Config) -> list[Finding]:
    """Nothing where nobody has asked for one."""
    setting = config.settings.web.browser
    if program := find_browser(setting):
        return [Finding("✓", "browser", program)]
    if setting.lower() == "off" or not (setting or has_playwright()):
        return []
    if not has_playwright():
        return [Finding("!", "browser", t("doctor.no_playwright"), t("doctor.fix_playwright"))]
    return [Finding("!", "browser", t("doctor.no_browser"), t("doctor.fix_browser"))]


def _voice(config: Config) -> Iterator[Finding]:
    if config.settings.voice.mode != "off":
        voice = system_voice()
        yield Finding("✓", "voice", voice) if voice else Finding("!", "voice", t("voice.no_voice"))


def _terminal() -> list[Finding]:
    if not is_terminal(STDOUT):
        return [Finding("!", "terminal", t("doctor.no_terminal"))]
    columns, lines = os.get_terminal_size(STDOUT.fileno())
    kind, findings = os.environ.get("TERM", ""), []
    if columns < SMALLEST_TERMINAL[0] or lines < SMALLEST_TERMINAL[1]:
        findings.append(Finding("!", "terminal", f"{columns}x{lines}", t("doctor.fix_size")))
    if sys.platform != "win32" and kind in ("", "dumb"):
        findings.append(Finding("!", "terminal", f"TERM={kind}", t("doctor.fix_term")))
    if sys.platform != "win32" and (encoding := locale.getencoding()).lower().replace("-", "") != "utf8":
        findings.append(Finding("!", "terminal", encoding, t("doctor.fix_locale")))
    return findings or [Finding("✓", "terminal", f"{columns}x{lines} {kind}".strip())]
