"""`nf --config`: where the settings come from, and what they come to."""

import msgspec
import tomlkit

from nexforge.cli.console import show
from nexforge.config.loading import Config
from nexforge.wording import t


def show_config(config: Config) -> int:
    places, provider = config.places, config.settings.models.provider
    for path in (places.user_config, places.models_file, places.project_config):
        show(f"# {path}" if path.exists() else f"# {t('cli.absent', path=path)}")
    source = config.keys.source_of(provider)
    show(f"# {t('cli.key_from', source=source) if config.keys.key_for(provider) else t('cli.no_key')}")
    values = msgspec.to_builtins(config.settings)
    for price in values["models"]["pricing"].values():
        for name in [name for name, value in price.items() if value is None]:
            del price[name]
    show(config.keys.mask(tomlkit.dumps(values)), end="")
    return 0
