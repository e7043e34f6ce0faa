"""What a model knows of each file, so that it does not write over a change that it has never seen."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Iterable

SeenFile = tuple[str, str]  # its name, and a digest of its content


class SeenFiles:
    """The versions of each file that one model has seen.

    Every version counts, not only the last: after an undo or a rollback the model knows the file again.
    """

    def __init__(self, earlier: Iterable[SeenFile] = ()) -> None:
        self._digests: defaultdict[str, set[str]] = defaultdict(set)
        self._unreported: deque[SeenFile] = deque()
        for name, digest in earlier:
            self._digests[name].add(digest)

    def note(self, name: str, content: bytes) -> None:
        if (digest := _digest(content)) not in self._digests[name]:
            self._digests[name].add(digest)
            self._unreported.append((name, digest))

    def has_changed(self, name: str, content: bytes) -> bool:
        """False for a file that the model has never seen."""
        return name in self._digests and _digest(content) not in self._digests[name]

    def take_news(self) -> tuple[SeenFile, ...]:
        """What was noted since the last time, to be stored with the conversation."""
        return tuple(self._unreported.popleft() for _ in range(len(self._unreported)))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
