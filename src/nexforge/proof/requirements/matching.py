"""Gives each requirement a test that no other needs. A *piece* is all the tests that one name stands for."""

from collections.abc import Mapping, Sequence

from nexforge.proof.requirements.naming import Named, function_of

Piece = frozenset[str]


def pieces_apart(named: Mapping[int, Sequence[Named]]) -> dict[int, list[Piece]]:
    """By requirement. Pieces of two requirements are then the same, or have no test in common.

    The narrower name wins. A test keeps its other cases, but a file or a check that holds another requirement's test
    points at nothing in particular, and is left out.
    """
    named_by: dict[Piece, set[int]] = {}
    for number, own in named.items():
        for each in own:
            named_by.setdefault(each.tests, set()).add(number)
    holding: dict[str, list[Piece]] = {}
    for piece in named_by:
        for test_id in piece:
            holding.setdefault(test_id, []).append(piece)

    pieces: dict[int, list[Piece]] = {number: [] for number in named}
    for piece, numbers in named_by.items():
        overlapping = {other for test_id in piece for other in holding[test_id]} - {piece}
        narrower = [other for other in overlapping if len(other) <= len(piece)]
        functions = set(map(function_of, piece))
        for number in numbers:
            taken = [other for other in narrower if named_by[other] != {number}]
            if not taken:
                pieces[number].append(piece)
            # Where a test has an id besides those of its cases, it fails whenever one of them does.
            elif len(functions) == 1 and (rest := piece.difference(functions, *taken)):
                pieces[number].append(rest)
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
