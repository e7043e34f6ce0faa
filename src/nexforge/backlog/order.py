"""Looks each ticket's needs up, and puts the tickets into an order in which they can land."""

import graphlib
import heapq
import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from nexforge.backlog.ticket import Draft, Need, Ticket, name_from
from nexforge.base.errors import UserError
from nexforge.base.text import listed, one_line
from nexforge.base.wording import t

MAX_NEEDS_CHARACTERS = 10_000  # of one ticket

_NOTHING = re.compile(r"\W*(?:(?:none|nothing|n/a|no one|null)\b.*|无|没有)?\W*", re.IGNORECASE)
_COMMA = re.compile(r"[,;，；、]")
_AND = re.compile(r"\s(?:and|&|\+)\s|和", re.IGNORECASE)
_IN_BRACKETS = re.compile(r"(?<!\])\([^()]*\)|（[^（）]*）")
_REMARK = re.compile(r"\s[(（—–-].*|[（：].*|:\s.*")
_LINK = re.compile(r"\[([^\[\]]*)\]\(([^()]*)\)")
_RANGE = re.compile(r"\W*(\w+)\s?(?:[-–]|\.\.|to|through)\s?(\w+)\W*")
_EXTENSION = re.compile(r"\.(?:md|markdown)\b", re.IGNORECASE)


class Names:
    """Finds a ticket by whatever it is called."""

    def __init__(self, tickets: Sequence[Ticket]) -> None:
        self._tickets = tickets
        self._own = {name_from(ticket.name): ticket for ticket in reversed(tickets)}
        self._others: defaultdict[str, list[Ticket]] = defaultdict(list)
        for ticket in tickets:
            for name in ticket.other_names:
                self._others[name].append(ticket)

    def find(self, typed: str) -> list[Ticket]:
        """Several, if it could mean any of them."""
        name = name_from(_EXTENSION.sub("", typed))
        if name in self._own and not typed.strip().startswith("#"):
            return [self._own[name]]
        number = re.sub(r"^(?:task|ticket|issue)-(?=\d)", "", name).lstrip("0")
        return self._others.get(name) or self._others.get(number, [])

    def chosen(self, typed: str) -> Ticket:
        """On a command line, where the start of a name is enough."""
        start = name_from(typed)
        found = self.find(typed) or [ticket for name, ticket in self._own.items() if start and name.startswith(start)]
        if len(found) > 1:
            raise UserError(t("backlog.ambiguous", name=typed[:80], names=_listed(found)), "ambiguous")
        if not found:
            raise UserError(t("backlog.no_such_ticket", name=typed[:80], names=_listed(self._tickets)), "not_found")
        return found[0]

    def between(self, first: Ticket, last: Ticket) -> Sequence[Ticket]:
        return self._tickets[self._tickets.index(first) : self._tickets.index(last) + 1]


def in_order(
    drafts: Sequence[Draft], landed: Sequence[Ticket] = (), is_closed: Callable[[int], bool] = lambda issue: False
) -> list[Ticket]:
    """`landed` are those of earlier runs. One that has left the source stays in the list, since it is on the branch."""
    wanted = [draft for draft in drafts if not draft.is_done]
    _require_distinct([draft.ticket for draft in wanted])
    keys = {draft.ticket.key for draft in wanted}
    gone = [replace(ticket, is_gone=True) for ticket in landed if ticket.key not in keys]
    keys.update(ticket.key for ticket in gone)
    known = {ticket.key: ticket for ticket in (*gone, *(draft.ticket for draft in drafts))}
    names = Names([*(ticket for ticket in known.values() if not ticket.is_gone), *gone])
    tickets = {ticket.key: replace(ticket, needs=tuple(keys.intersection(ticket.needs))) for ticket in gone}
    for draft in wanted:
        if sum(len(need.text) for need in draft.needs) > MAX_NEEDS_CHARACTERS:
            raise UserError(t("backlog.too_many_needs", place=draft.ticket.place, limit=f"{MAX_NEEDS_CHARACTERS:,}"))
        named = [each.key for need in draft.needs for each in _named_by(need, draft.ticket, names, is_closed)]
        needs = tuple(key for key in dict.fromkeys([*draft.after, *named]) if key in keys)
        tickets[draft.ticket.key] = replace(draft.ticket, needs=needs)
    return _sorted(tickets)


def _require_distinct(tickets: Sequence[Ticket]) -> None:
    seen: dict[str, Ticket] = {}
    for ticket in tickets:
        if not (name := name_from(ticket.name)):
            raise UserError(t("backlog.no_name", place=ticket.place))
        if (first := seen.setdefault(name, ticket)) is not ticket:
            raise UserError(t("backlog.name_twice", name=ticket.name, first=first.place, second=ticket.place))


def _named_by(need: Need, owner: Ticket, names: Names, is_closed: Callable[[int], bool]) -> list[Ticket]:
    """A title may have a comma or an "and" in it, so the whole text is tried first."""
    if len(whole := names.find(need.text)) == 1:
        return whole
    if _NOTHING.fullmatch(need.text):
        return []
    place = owner.place if owner.issue else f"{owner.place.rpartition(':')[0]}:{need.line}"
    found: list[Ticket] = []
    unknown = []
    for part in _parts_of(need.text, names):
        candidates = _candidates(part, names)
        if len(candidates) > 1:
            raise UserError(f"{place}: {t('backlog.ambiguous', name=part[:80], names=_listed(candidates))}")
        issue = re.match(r"#(\d{1,9})\b", part)
        if not (candidates or (issue and is_closed(int(issue[1])))):
            unknown.append(part)
        found += candidates
    looks_like_an_id = any(re.fullmatch(r"[A-Za-z#]*-?\d+", part) for part in unknown)
    if unknown and (need.is_sure or found or looks_like_an_id):
        key = "backlog.unknown_issue" if owner.issue else "backlog.unknown_need"
        raise UserError(t(key, place=place, ticket=owner.name, name=one_line(unknown[0], 80)))
    return found


def _parts_of(text: str, names: Names) -> list[str]:
    parts = []
    pieces = []
    for piece in _COMMA.split(_IN_BRACKETS.sub("", text)):
        pieces += [piece] if names.find(piece) else _AND.split(piece)
    for piece in pieces:
        part = piece.strip(" \t\"'`*.。")
        ends = _RANGE.fullmatch(part)
        words = part.split()
        if names.find(part):
            parts.append(part)
        elif ends and names.find(ends[1]) and names.find(ends[2]):
            parts += [each.name for each in names.between(names.find(ends[1])[0], names.find(ends[2])[0])]
        elif all(word.startswith("#") or names.find(word) for word in words):
            parts += words
        elif name_from(part):
            parts.append(part)
    return parts


def _candidates(part: str, names: Names) -> list[Ticket]:
    """As it stands, by a link's text or target, without a remark, or by the issue that it begins with."""
    forms = [part, _REMARK.sub("", part), *re.findall(r"^#\d+", part)]
    if link := _LINK.search(part):
        forms += [link[2].rpartition("/")[2], link[1]]
    return next(filter(None, map(names.find, forms)), [])


def _sorted(tickets: dict[str, Ticket]) -> list[Ticket]:
    """As near to the source's order as their needs allow."""
    sorter = graphlib.TopologicalSorter({key: ticket.needs for key, ticket in tickets.items()})
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        circle = [tickets[key] for key in reversed(error.args[1])]
        chain = one_line(" → ".join(ticket.name for ticket in circle), 600)
        raise UserError(t("backlog.circle", place=circle[0].place, names=chain)) from None
    positions = {key: position for position, key in enumerate(tickets)}
    ordered: list[Ticket] = []
    ready: list[tuple[int, str]] = []
    while sorter.is_active():
        for key in sorter.get_ready():
            heapq.heappush(ready, (positions[key], key))
        _, key = heapq.heappop(ready)
        ordered.append(tickets[key])
        sorter.done(key)
    return ordered


def _listed(tickets: Sequence[Ticket]) -> str:
    return listed([ticket.name for ticket in tickets], 8)
