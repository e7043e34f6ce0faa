"""Parts reasoning in <think> tags from the answer."""

OPEN, CLOSE = "<think>", "</think>"


class ThinkTags:
    """A splitter of one reply into reasoning and answer.

    Only a tag that opens the reply counts, so an answer may still speak of the tags.
    """

    def __init__(self) -> None:
        self._held = ""
        self._place = "start"

    def feed(self, piece: str) -> tuple[str, str]:
        """Returns the reasoning and the answer text that are now certain."""
        self._held += piece
        reasoning = ""
        if self._place == "start":
            start = self._held.lstrip()
            if start.startswith(OPEN):
                self._place, self._held = "inside", start.removeprefix(OPEN)
            elif OPEN.startswith(start):
                return "", ""
            else:
                self._place = "answer"
        if self._place == "inside":
            reasoning, closed, rest = self._held.partition(CLOSE)
            if not closed:
                reasoning, self._held = self._held[: -len(CLOSE)], self._held[-len(CLOSE) :]
                return reasoning, ""
            self._place, self._held = "gap", rest
        if self._place == "gap":
            self._held = self._held.lstrip()
            if self._held:
                self._place = "answer"
        text, self._held = self._held, ""
        return reasoning, text

    def finish(self) -> tuple[str, str]:
        held, self._held = self._held, ""
        return (held, "") if self._place == "inside" else ("", held)


def split_unopened(text: str) -> tuple[str, str]:
    """Some chat templates put the opening tag in the prompt, so the reply has only the closing one, on its own line."""
    reasoning, closed, answer = text.partition(f"\n{CLOSE}\n")
    return (reasoning, answer.lstrip()) if closed and OPEN not in reasoning else ("", text)
