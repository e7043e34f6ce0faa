"""`nf --trust` and `nf --untrust`."""

from nexforge.cli.console import agrees, show, tell
from nexforge.config.loading import Config
from nexforge.config.places import Places
from nexforge.config.trust import grant, revoke, trust_question
from nexforge.wording import t


def trust(config: Config, yes: bool) -> int:
    tell(config.keys.mask(trust_question(config.places, config.untrusted)))
    if not (yes or agrees(t("trust.title"))):
        show(t("trust.declined"))
        return 1
    grant(config.places, config.untrusted, folder=True)
    show(t("trust.granted"))
    return 0


def untrust(places: Places) -> int:
    revoke(places)
    show(t("trust.revoked"))
    return 0
