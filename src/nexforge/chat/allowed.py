"""What the user has allowed for good in this project: exact commands, added tools and private addresses."""

from typing import Literal

from msgspec import Struct

from nexforge.agent.toolbox import Proposal
from nexforge.config.places import Places
from nexforge.storage import read_or_empty, write_json


class _Grant(Struct, frozen=True):
    subject: str
    text: str


class _Grants(Struct):
    version: Literal[1] = 1
    grants: list[_Grant] = []


class Allowed:
    """What the user always allows in one project.

    Kept under the user's home, so that neither a clone nor the model's file tools can add to it.
    """

    def __init__(self, places: Places) -> None:
        self._places, self._file = places, places.private / "allowed.json"

    @property
    def texts(self) -> list[str]:
        return [grant.text for grant in read_or_empty(self._file, _Grants).grants]

    def covers(self, proposal: Proposal) -> bool:
        return _Grant(proposal.subject, proposal.always_covers) in read_or_empty(self._file, _Grants).grants

    def add(self, proposal: Proposal) -> None:
        self._places.make_private()
        grants = [*read_or_empty(self._file, _Grants).grants, _Grant(proposal.subject, proposal.always_covers)]
        write_json(self._file, _Grants(grants=list(dict.fromkeys(grants))))

    def clear(self) -> None:
        self._file.unlink(missing_ok=True)
