"""The goal's folder as people read it. These pages are written from the facts, and a goal never reads its own back."""

from pathlib import Path

from nexforge.base.storage import write_atomically
from nexforge.base.text import fenced
from nexforge.base.wording import t
from nexforge.display.metric_text import measured_line
from nexforge.goal.machine import facts
from nexforge.goal.machine.state import Stage, State
from nexforge.goal.output.events import moved_sentence, result_for
from nexforge.goal.output.metric import round_event
from nexforge.goal.output.plan_page import PLAN_HEADER, plan_page
from nexforge.goal.output.rollback import rollback_text
from nexforge.goal.store.journal import replay


class PageWriter:
    """The writer of a goal's pages. It sees every fact, and writes only the pages that are missing or have changed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._pages: dict[str, str] = {}
        self._unwritten: set[str] = set()

    def observe(self, fact: facts.Fact, state: State) -> None:
        match fact:
            case facts.RoundBegan():
                self._set(_round_page(state), f"# {t('page.round', round=state.round)}\n")
                self._add(state, t("page.instruction"), state.instruction)
            case facts.Reported():
                self._add(state, t("page.report"), fact.report)
            case facts.HandedOver():
                self._add(state, t("context.handoff"), fact.handoff)
            case facts.DeveloperFailed():
                self._add(state, t("page.failure"), fact.cause)
            case facts.Gathered():
                self._add(state, t("page.evidence"), fact.evidence)
            case facts.RoundMeasured() if state.number and state.round in state.number.measurements:
                self._add(state, t("number.heading"), measured_line(round_event(state.number, state.round)))
            case facts.FellShort():
                self._add(state, t("page.refused"), fact.refusal)
            case facts.Reviewed():
                self._add(state, t("page.review"), fact.exchange.reply.text)
            case facts.Verified() if fact.refusal and state.stage is Stage.READY:
                self._add(state, t("page.refused"), fact.refusal)
            case facts.RolledBack():
                self._add(state, t("page.rollback"), rollback_text(fact, state))
            case facts.Moved():
                self._add(state, t("page.refused"), moved_sentence(fact))
            case facts.UserSaid():
                self._add(state, t("page.user"), fact.text)
            case facts.Answered():
                self._add(state, t("page.answer"), fact.exchange.reply.text)

    def write(self, state: State) -> bool:
        """False if something stands in a page's place, such as a link, which is not written through."""
        is_in_order = True
        if not (self._folder / "nfgoal.md").exists():
            self._pages.pop("nfgoal.md", None)
        self._set("nfgoal.md", _goal_page(state))
        if state.plan:
            self._set("plan.md", f"{PLAN_HEADER}\n# {t('page.plan')}\n\n{plan_page(state)}\n")
        for name in self._unwritten:
            path, data = self._folder / name, self._pages[name].encode()
            if path.is_symlink() or path.parent.is_symlink() or path.is_dir():
                is_in_order = False
            elif not path.is_file() or path.read_bytes() != data:
                write_atomically(path, data)
        self._unwritten.clear()
        changing = "nfgoal.md", "plan.md", _round_page(state)
        self._pages = {name: self._pages[name] for name in changing if name in self._pages}
        return is_in_order

    def _set(self, name: str, text: str) -> None:
        if self._pages.get(name) != text:
            self._pages[name] = text
            self._unwritten.add(name)

    def _add(self, state: State, heading: str, text: str) -> None:
        if (name := _round_page(state)) in self._pages:
            self._set(name, f"{self._pages[name]}\n## {heading}\n\n{text}\n")


def write_all_pages(folder: Path) -> None:
    """Whatever has become of them, they say what the journal says."""
    views = PageWriter(folder)
    state = replay(folder, views.observe)
    views.write(state)
    for page in folder.glob("rounds/*.md"):
        if page.stem.isdecimal() and not 0 < int(page.stem) <= state.round:
            page.unlink()


def _round_page(state: State) -> str:
    return f"rounds/{state.round:03}.md"


def _goal_page(state: State) -> str:
    parts = [f"# {t('page.goal')}", state.start.goal]
    if state.requests:
        parts += [f"## {t('page.user')}", *state.requests]
    if state.checks:
        parts += [f"## {t('page.checks')}", fenced("\n".join(state.checks), "sh")]
    if state.ending:
        result = result_for(state)
        parts += [f"## {t(f'status.{result.status}')}", result.reason]
    return "\n\n".join(parts) + "\n"
