"""Gives each requirement a test that no other needs. A *piece* is all the tests that one name stands for."""

from collections.abc import Mapping, Sequence

from nexforge.proof.requirements.naming import Named, function_of

Piece = frozenset[str]


def pieces_apart(named: Mapping[int, Sequence[Named]]) -> dict[int, list[Piece]]:
    """By requirement. Pieces of two requirements are then the same, or have no test in common.

    The narrower name wins. A test keeps its other cases, but a file or a check that holds another requirement's test
    points at nothing in particular, and is left out.
    """
    naming: dict[str, list[tuple[int, Piece]]] = {}
    for number, own in named.items():
        for each in own:
            for test_id in each.tests:
                naming.setdefault(test_id, []).append((number, each.tests))

    def is_taken(test_id: str, number: int, piece: Piece) -> bool:
        others = (other for by, other in naming[test_id] if by != number and other != piece)
        return any(len(other) <= len(piece) for other in others)

    pieces: dict[int, list[Piece]] = {number: [] for number in named}
    for number, own in named.items():
        for piece in dict.fromkeys(each.tests for each in own):
            taken = {test_id for test_id in piece if is_taken(test_id, number, piece)}
            if not taken:
                pieces[number].append(piece)
            elif len(set(map(function_of, piece))) == 1:
                # Where a test has an id besides those of its cases, it fails whenever one of them does.
                rest = piece - taken - set(map(function_of, piece))
                pieces[number] += [rest] if rest else []
    return pieces


def matched(pieces: Mapping[int, Sequence[Piece]]) -> dict[int, Piece]:
    """As many requirements as can be get a piece each. Where too few are there, the earlier in `pieces` keep theirs."""
    holder_of: dict[Piece, int] = {}

    def find_one_for(number: int, tried: set[Piece]) -> bool:
        for piece in pieces[number]:
            if piece not in tried:
                tried.add(piece)
                if piece not in holder_of or find_one_for(holder_of[piece], tried):
                    holder_of[piece] = number
                    return True
        return False

    for number in pieces:
        find_one_for(number, set())
    return {number: piece for piece, number in holder_of.items()}
