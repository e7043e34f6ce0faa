"""`nf --config`, `nf --trust` and `nf --untrust`."""

import msgspec
import tomlkit

from nexforge.base.wording import t
from nexforge.cli.console import agrees, show, tell
from nexforge.config.loading import Config
from nexforge.config.places import Places
from nexforge.config.trust import grant, revoke, trust_question
from nexforge.system.hook_scripts import accept_edited_scripts


def trust(config: Config, yes: bool) -> int:
    tell(config.keys.mask(trust_question(config.places, config.untrusted)))
    if not (yes or agrees(t("trust.title"))):
        show(t("trust.declined"))
        return 1
    grant(config.places, config.untrusted, folder=True)
    accept_edited_scripts(config.places)
    show(t("trust.granted"))
    return 0


def untrust(places: Places) -> int:
    revoke(places)
    show(t("trust.revoked"))
    return 0


def show_config(config: Config) -> int:
    places, provider = config.places, config.settings.models.provider
    for path in (places.user_config, places.models_file, places.project_config):
        show(f"# {path}" if path.exists() else f"# {t('cli.absent', path=path)}")
    source = config.keys.source_of(provider)
    origin = t("cli.key_from", source=source) if config.keys.key_for(provider) else t("cli.no_key")
    show(f"# {origin}")
    values = msgspec.to_builtins(config.settings)
    for price in values["models"]["pricing"].values():
        for name in [name for name, value in price.items() if value is None]:
            del price[name]
    show(config.keys.mask(tomlkit.dumps(values)), end="")
    return 0
