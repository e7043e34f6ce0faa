"""What the user has allowed for good in this project: exact commands, added tools and private addresses."""

from typing import Literal

from msgspec import Struct

from nexforge.agent.toolbox import Proposal
from nexforge.config.places import Places
from nexforge.storage import recall, remember


class _Grant(Struct, frozen=True):
    subject: str
    text: str


class _Grants(Struct):
    version: Literal[1] = 1
    grants: list[_Grant] = []


class Allowed:
    """Kept under the user's home, so that neither a clone nor the model's file tools can add to it."""

    def __init__(self, places: Places) -> None:
        self._places, self._file = places, places.private / "allowed.json"

    @property
    def texts(self) -> list[str]:
        return [grant.text for grant in recall(self._file, _Grants).grants]

    def covers(self, proposal: Proposal) -> bool:
        return _Grant(proposal.subject, proposal.standing) in recall(self._file, _Grants).grants

    def add(self, proposal: Proposal) -> None:
        self._places.make_private()
        grants = [*recall(self._file, _Grants).grants, _Grant(proposal.subject, proposal.standing)]
        remember(self._file, _Grants(grants=list(dict.fromkeys(grants))))

    def clear(self) -> None:
        self._file.unlink(missing_ok=True)
