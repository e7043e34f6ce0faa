"""A goal's terms. In a low pane they fold to a few lines, which leaves the room to the plan."""

from textual.content import Content

from nexforge.base.wording import t
from nexforge.display.reports.requirements import has_table
from nexforge.display.reports.terms import terms_in_short, terms_lines
from nexforge.events import TermsShown
from nexforge.tui.widgets.fold import Fold
from nexforge.tui.widgets.plain import plain

ROWS_FOR_ALL_TERMS = 36  # of the terminal


class TermsCard(Fold):
    DEFAULT_CSS = """
    TermsCard.unfolded { margin-top: 1; }
    TermsCard { color: $foreground; background: $surface; padding: 0 1; border-left: outer $secondary; }
    """

    def __init__(self, terms: TermsShown) -> None:
        super().__init__(classes="terms")
        self._terms = terms

    def on_mount(self) -> None:
        self.unfold(self.unfolded or self.app.size.height >= ROWS_FOR_ALL_TERMS)

    def drawn(self) -> Content:
        terms = self._terms
        title = plain(t("app.plan_ready" if terms.needs_approval else "app.terms"), "bold")
        if not self.unfolded:
            return Content("\n").join(
                [title + plain(f"  ▸ {t('terms.unfold')}", "$quiet"), *map(plain, terms_in_short(terms))]
            )
        advice = [t("terms.how_to_edit"), *([t("number.how_to_edit")] if terms.measure else [])]
        if has_table(terms.requirements):
            advice.append(t("requirements.how_to_edit"))
        quiet = [plain(line, "$quiet") for line in advice if terms.needs_approval]
        return Content("\n").join([title, *map(plain, terms_lines(terms)), *quiet])
