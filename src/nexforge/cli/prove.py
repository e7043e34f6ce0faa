"""`nf prove`: the proof of a branch or of uncommitted work, with no model and no key."""

import argparse
import os

from nexforge.base.text import visible
from nexforge.base.wording import t
from nexforge.cli.console import STDOUT, is_terminal, run_until_signal, show, tell, write
from nexforge.cli.progress import ProgressPrinter, print_json
from nexforge.commands import Terms
from nexforge.config.loading import Config
from nexforge.config.places import Places, typed_path
from nexforge.display.markdown import as_markdown
from nexforge.display.reports.branch import branch_report
from nexforge.display.reports.github import workflow_warnings
from nexforge.goal.service import Goals

NOT_PROVED, INTERRUPTED = 1, 130


def prove(config: Config, arguments: argparse.Namespace) -> int:
    terms = Terms(
        checks=arguments.check,
        ordered_globs=arguments.globs,
        allow_failing=arguments.allow_failing,
        junit=arguments.junit,
        proof_time=arguments.proof_time,
    )
    page = typed_path(arguments.html) if arguments.html else None

    for warning in config.notices():
        tell(f"nf: {warning}")
    progress = ProgressPrinter()
    on_event = print_json if arguments.json else progress
    result = run_until_signal(Goals.for_face(config).prove(terms, base=arguments.base, html=page, on_event=on_event))
    progress.clear_countdown()
    if result is None:
        return INTERRUPTED
    if arguments.json:
        print_json(result)
    else:
        tell("")
        _show_markdown(as_markdown(branch_report(result)))
    if page and not arguments.json:
        tell(t("review.written", path=page))
    if result.findings and os.getenv("GITHUB_ACTIONS") == "true":
        for warning in workflow_warnings(result.findings, _folder_in_repository(config.places)):
            tell(warning)
    return 0 if result.findings and result.findings.meets(arguments.require) else NOT_PROVED


def _folder_in_repository(places: Places) -> str:
    folder = places.project.relative_to(places.repository or places.project)
    return "".join(f"{part}/" for part in folder.parts)


def _show_markdown(text: str) -> None:
    """A terminal gets it drawn, and a file or a pipe gets its source."""
    if not is_terminal(STDOUT):
        show(text)
        return
    from rich.console import Console
    from rich.markdown import Markdown
    from rich.theme import Theme

    console = Console(file=STDOUT, theme=Theme({"markdown.code": "cyan", "markdown.h3": "bold"}))
    with console.capture() as page:
        console.print(Markdown(visible(text), code_theme="ansi_dark", hyperlinks=False))
    write(STDOUT, page.get())
