"""Notices a reply that has begun to say the same thing over and over, as a small model does until its window ends."""

LONGEST_REFRAIN = 1500  # characters
REPETITIONS = 4
SHORTEST_RUN = 1000  # characters, so that a ruler or a short table of zeros is none
LOOK_EVERY = 200


class RepetitionDetector:
    """A watcher of one streaming reply, for text that repeats without end."""

    def __init__(self) -> None:
        self._tail, self._unseen = "", 0

    def is_reached_with(self, piece: str) -> bool:
        tail = self._tail = (self._tail + piece)[-LONGEST_REFRAIN * REPETITIONS :]
        self._unseen += len(piece)
        if self._unseen < LOOK_EVERY:
            return False
        self._unseen = 0
        runs = ((size, max(size * REPETITIONS, SHORTEST_RUN)) for size in range(1, LONGEST_REFRAIN + 1))
        return any(run <= len(tail) and tail[-run:-size] == tail[size - run :] for size, run in runs)
