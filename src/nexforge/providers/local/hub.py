"""Finds a model's files on the hub and fetches them. The hub's client resumes, shows progress, and heeds `HF_*`."""

import contextlib
import re
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import httpx2
from huggingface_hub import HfApi, constants, get_hf_file_metadata, hf_hub_download, hf_hub_url, set_client_factory
from huggingface_hub.utils.tqdm import tqdm
from safetensors import SafetensorError

from nexforge.base.errors import UserError
from nexforge.base.text import listed, one_line
from nexforge.base.wording import t
from nexforge.providers.local.conversion import DESCRIPTIONS, QUANTS, can_convert, convert
from nexforge.providers.local.installed import InstalledModel
from nexforge.system.connection import route_to

USUAL_QUANTS = ("Q4_K_M", "Q4_K_S", "Q4_0", "Q5_K_M", "Q8_0")  # the first that a repository has
HUB_SECONDS = 30
_SHARD = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)")


@dataclass(frozen=True)
class Offer:
    """The files that the hub has for one model."""

    repository: str
    revision: str | None
    sizes: dict[str, int]  # by file; llama.cpp is given the first
    converted_to: str = ""  # for safetensors

    @property
    def size(self) -> int:
        """A mirror may list its files without their sizes."""
        with _hub_errors(self.repository):
            return sum(
                size or get_hf_file_metadata(hf_hub_url(self.repository, name, revision=self.revision)).size or 0
                for name, size in self.sizes.items()
            )

    def download(self, name: str) -> Path:
        class Bar(tqdm):
            """A progress bar with a short label. The hub's own would leave the bar no room in 80 columns."""

            def __init__(self, **options: Any) -> None:
                is_hidden = options.get("disable") or name in DESCRIPTIONS
                super().__init__(**options | {"desc": name[-20:], "disable": is_hidden})  # type: ignore[no-untyped-call]

        with _hub_errors(self.repository):
            return Path(hf_hub_download(self.repository, name, revision=self.revision, tqdm_class=Bar))


def look_up(name: str) -> Offer:
    """`OWNER/REPOSITORY`, or with `:QUANT` after it."""
    repository, _, quant = name.partition(":")
    if urllib.request.getproxies() and not constants.HF_HUB_OFFLINE:  # its own client fails on some of their forms
        set_client_factory(lambda: httpx2.Client(follow_redirects=True, timeout=None, **route_to(constants.ENDPOINT)))
    with _hub_errors(repository):
        found = HfApi().model_info(repository, files_metadata=True, timeout=HUB_SECONDS)
    sizes = dict(sorted((each.rfilename, each.size or 0) for each in found.siblings or []))
    models = [file for file in sizes if file.endswith(".gguf") and "mmproj" not in file]
    if models:
        return Offer(repository, found.sha, {file: sizes[file] for file in _of_one_model(models, quant)})
    weights = {file: size for file, size in sizes.items() if file.endswith(".safetensors") and "/" not in file}
    offer = Offer(repository, found.sha, weights, quant.upper() or QUANTS[0])
    if weights and offer.converted_to in QUANTS and set(DESCRIPTIONS) <= set(sizes):
        folder, *_ = (offer.download(file).parent for file in DESCRIPTIONS)
        with contextlib.suppress(ValueError, TypeError, AttributeError):
            if can_convert(folder):
                return offer
    raise UserError(t("local.no_gguf", name=name))


def made_loadable(offer: Offer, first: Path, home: Path) -> Path:
    if not offer.converted_to:
        return first
    target = home / "models" / f"{offer.repository.replace('/', '--')}-{offer.converted_to}.gguf"
    try:
        convert(first.parent, target, offer.converted_to)
    except (ValueError, KeyError, SafetensorError, gguf.QuantError) as error:
        raise UserError(t("local.not_converted", name=offer.repository, error=error)) from None
    return target


def described(file: Path) -> InstalledModel:
    try:
        fields = gguf.GGUFReader(file).fields
        window = fields.get(f"{fields['general.architecture'].contents()}.context_length")
        return InstalledModel(str(file), int(window.contents()) if window else 0)
    except (ValueError, KeyError, IndexError, TypeError) as error:
        raise UserError(t("local.not_a_model", path=file, error=one_line(str(error), 200))) from None


def _of_one_model(files: list[str], quant: str) -> list[str]:
    """A large model comes in several files."""
    models = sorted({_SHARD.sub("", file) for file in files}, key=lambda name: (len(name), name))
    for wanted in [quant] if quant else USUAL_QUANTS:
        matching = [each for each in models if re.search(rf"\b{re.escape(wanted)}\b", each, re.IGNORECASE)]
        if matching:
            return [file for file in files if _SHARD.sub("", file) == matching[0]]
    if len(models) == 1 and not quant:
        return files
    raise UserError(t("local.which_file", names=listed(models, 30)))


@contextlib.contextmanager
def _hub_errors(repository: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, httpx2.HTTPError) as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            raise UserError(t("local.not_on_hub", name=repository, status=status)) from None
        raise UserError(t("local.not_fetched", name=repository, error=one_line(str(error), 300))) from None
