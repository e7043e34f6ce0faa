"""The prompt: an editor with a history, and completion of slash commands and `@files`."""

import asyncio
import time
from collections.abc import Callable, Mapping

from rich.text import Text
from textual import work
from textual.message import Message
from textual.widgets.text_area import Edit, EditResult, Location

from nexforge.chat.completion import FileNames, open_mention
from nexforge.chat.dropped_images import with_images_mentioned
from nexforge.chat.typed import holds_key
from nexforge.tui.theme import palette_of
from nexforge.tui.widgets.completions import Completions
from nexforge.tui.widgets.editor import Editor
from nexforge.tui.widgets.pastes import Pastes, is_long


class Prompt(Editor):
    DEFAULT_CSS = "Prompt { height: auto; max-height: 10; }"

    class Folded(Message):
        """A sign that a paste has become a label."""

    def __init__(self, completions: Completions, commands: Callable[[], Mapping[str, str]], files: FileNames) -> None:
        self._pastes = Pastes()
        super().__init__()
        self.last_key_at = 0.0
        self.has_unused_tab = False  # the last key was Tab, and there was nothing to complete
        self._completions, self._commands, self._files = completions, commands, files
        self._sent: list[str] = []
        self._position = 0  # in `_sent`; one past its end is the draft
        self._draft = ""
        self.take_back: Callable[[], str] = str  # the last message that is still waiting, if there is one

    def as_pasted(self, text: str) -> str:
        text = super().as_pasted(with_images_mentioned(text, self.get_text_range((0, 0), self.cursor_location)))
        if not is_long(text):
            return text
        self.post_message(self.Folded())
        return self._pastes.label_for(text)

    @property
    def whole_text(self) -> str:
        return self._pastes.unfolded(self.text)

    def fill(self, text: str) -> None:
        super().fill(self._pastes.folded(text))

    def edit(self, edit: Edit) -> EditResult:
        """A label goes whole or stays whole. Half of one would be sent in place of its text."""
        start, end = self._outside_label(edit.top, to_its_end=False), self._outside_label(edit.bottom, to_its_end=True)
        if (start, end) != (edit.top, edit.bottom):
            edit = Edit(edit.text, end if edit.top == edit.bottom else start, end, maintain_selection_offset=False)
        return super().edit(edit)

    def _outside_label(self, place: Location, to_its_end: bool) -> Location:
        row, column = self.clamp_visitable(place)
        for start, end in self._pastes.spans_in(self.document[row]):
            if start < column < end:
                return row, end if to_its_end else start
        return place

    def get_line(self, line_index: int) -> Text:
        line = super().get_line(line_index)
        for start, end in self._pastes.spans_in(line.plain):
            line.stylize(palette_of(self.app.theme).accent, start, end)
        return line

    def on_text_area_changed(self) -> None:
        self._offer()

    def take_key(self, key: str) -> bool:
        self.last_key_at, self.has_unused_tab = time.monotonic(), False
        if key in ("tab", "enter") and self._complete(eagerly=key == "tab"):
            return True
        if key in ("up", "down"):
            by = -1 if key == "up" else 1
            if self._completions.chosen:
                self._completions.move(by)
                return True
            if by < 0 and not self.text and (waiting := self.take_back()):
                self.fill(waiting)
                return True
            at_edge = self.navigator.is_first_wrapped_line if by < 0 else self.navigator.is_last_wrapped_line
            if at_edge(self.cursor_location):
                self._recall(self._position + by)
                return True
        self.has_unused_tab = key == "tab"
        return key == "tab" or super().take_key(key)

    def seed_history(self, sent: list[str]) -> None:
        if not self._sent:
            self._sent, self._position = sent, len(sent)

    def submit(self) -> None:
        super().submit()
        if self._sent[-1:] != [self.text] and not holds_key(self.whole_text):
            self._sent.append(self.text)
        self._position = len(self._sent)
        self.last_key_at = 0
        self.fill("")

    @property
    def _mention(self) -> str:
        row, column = self.cursor_location
        return open_mention(self.document[row][:column])

    def _complete(self, eagerly: bool) -> bool:
        """Enter takes only what the user can see, and sends what is already whole."""
        typed, completions = self._mention or self.text, self._completions
        if completions.typed != typed:  # the keys came faster than the list
            if not self._mention:
                self._offer()
            elif eagerly:
                completions.offer(typed, dict.fromkeys(self._files.mentions_for(typed), ""))
        chosen = completions.chosen
        if not chosen or completions.typed != typed or (not eagerly and chosen in (typed, typed.lower(), f"{typed}/")):
            return False
        if self._mention:
            row, column = self.cursor_location
            whole = chosen.removesuffix('"') if chosen.endswith(("/", '/"')) else f"{chosen} "
            self.replace(whole, (row, column - len(typed)), (row, column), maintain_selection_offset=False)
        else:
            self.fill(f"{chosen} ")
        return True

    def _offer(self) -> None:
        is_recalled = self._sent[self._position : self._position + 1] == [self.text]
        if self._mention and not is_recalled:
            self._offer_files(self._mention)
        elif self.text.startswith("/") and not (is_recalled or self.text.endswith(" ")):
            fitting = {
                name: meaning for name, meaning in self._commands().items() if name.startswith(self.text.lower())
            }
            exact_first = sorted(fitting.items(), key=lambda pair: pair[0] != self.text.lower())
            self._completions.offer(self.text, dict(exact_first))
        else:
            self._completions.hide()

    @work(exclusive=True)
    async def _offer_files(self, mention: str) -> None:
        names = await asyncio.to_thread(self._files.mentions_for, mention)
        if mention == self._mention:
            self._completions.offer(mention, dict.fromkeys(names, ""))

    def _recall(self, position: int) -> None:
        if not 0 <= position <= len(self._sent):
            return
        if self._position == len(self._sent):
            self._draft = self.text
        self._position = position
        super().fill([*self._sent, self._draft][position])
