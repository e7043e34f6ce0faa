"""The question before an edit or a command. It opens by itself, so the user's next key may be meant for the prompt."""

import unicodedata

from textual import events
from textual.app import ComposeResult
from textual.content import Content
from textual.timer import Timer
from textual.widgets import Static

from nexforge.agent.toolbox import Proposal
from nexforge.base.wording import t
from nexforge.chat.allowed import COMMAND_SUBJECTS
from nexforge.chat.approval_question import Choice, choice_lines, choices_for
from nexforge.tui.screens.confirm import Confirm
from nexforge.tui.widgets.diff_lines import diff_lines
from nexforge.tui.widgets.diff_view import DiffView
from nexforge.tui.widgets.plain import plain
from nexforge.tui.widgets.prompt import Prompt

# A letter is an answer only if no other key follows it for so long. Else it begins a message.
SECONDS_ALONE = 0.6


class Approval(Confirm):
    """The dialog before an edit or a command. It gives None when the user turns out to be writing a message."""

    def __init__(self, proposal: Proposal, prompt: Prompt, was_asked_for: bool) -> None:
        if proposal.subject == "edit":
            super().__init__(t("app.approve_edit"), DiffView(diff_lines(proposal.detail)))
        else:
            body = plain(f"$ {proposal.detail}" if proposal.subject in COMMAND_SUBJECTS else proposal.detail)
            super().__init__(t(f"app.approve_{proposal.subject}"), body)
        self.keys_line, self._choices, self._lines = t("approval.keys"), choices_for(proposal), choice_lines(proposal)
        self._prompt, self._was_asked_for = prompt, was_asked_for
        self._letter = ""
        self._timer: Timer | None = None

    def below_body(self) -> ComposeResult:
        rows = [plain(f"{key}  ", "bold $accent") + plain(words) for key, words in self._lines.items()]
        yield Static(Content("\n").join(rows), id="choices")

    def takes(self, event: events.Key | events.Paste) -> bool:
        """Called before any widget gets the event. If it is not taken, it goes to the screen that is then in front."""
        key = event.key if isinstance(event, events.Key) else ""
        typed = event.text if isinstance(event, events.Paste) else (event.is_printable and event.character) or ""
        if self._was_asked_for:
            if answer := self._answer_for(typed):
                self.dismiss(answer)
            return bool(answer)
        if self._timer:
            self._timer.stop()
        if key == "enter" and (answer := self._answer_for(self._letter)):
            self.dismiss(answer)
            return True
        if not (self._letter or self._prompt.text) and self.is_mounted and (answer := self._answer_for(typed)):
            self._letter = typed
            if answer != "always":  # "a" is a word and the answer lasts, so only Enter confirms it
                self._timer = self.set_timer(SECONDS_ALONE, lambda: self._answer(answer))
            self.query_one("Vertical").border_subtitle = plain(t(f"app.answering_{answer}"), "bold reverse")
            return True
        if typed or (key != "escape" and self._prompt.text):
            self._prompt.insert(self._letter)
            self.dismiss(None)
        elif self._letter:  # taken back, as with Backspace
            self._letter = ""
            self.query_one("Vertical").border_subtitle = plain(self.keys_line)
        return False

    def _answer(self, answer: Choice) -> None:
        if self.is_active:
            self.dismiss(answer)

    def _answer_for(self, typed: str) -> Choice | None:
        return self._choices.get(unicodedata.normalize("NFKC", typed).lower())
