"""The folders outside the project that package managers and compilers fill, and that a sandbox therefore opens."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

# Under the user's home, each with the program that fills it. Nothing on PATH is among them.
_CACHES = {
    ".cache": "",
    ".npm": "npm",
    ".yarn/berry": "yarn",
    ".local/share/pnpm/store": "pnpm",
    ".bun/install/cache": "bun",
    ".cargo/registry": "cargo",
    ".cargo/git": "cargo",
    "go/pkg": "go",
    ".m2/repository": "mvn",
    ".gradle": "gradle",
    ".nuget/packages": "dotnet",
}
_CACHE_VARIABLES = {
    **dict.fromkeys(("XDG_CACHE_HOME", "PIP_CACHE_DIR", "UV_CACHE_DIR", "npm_config_cache"), ("",)),
    **dict.fromkeys(("CARGO_TARGET_DIR", "GOCACHE", "GOMODCACHE", "GRADLE_USER_HOME"), ("",)),
    "CARGO_HOME": ("registry", "git"),
    "GOPATH": ("pkg",),
    "PNPM_HOME": ("store",),
    "XDG_DATA_HOME": ("pnpm/store",),
}
_MACOS_CACHES = {
    "Library/Caches": "",
    "Library/pnpm/store": "pnpm",
    "Library/Developer/Xcode/DerivedData": "xcodebuild",
}


def package_caches(on_macos: bool) -> list[Path]:
    """Made if they are missing, since their tools could not make them from inside."""
    known = _CACHES | _MACOS_CACHES if on_macos else _CACHES
    caches = [Path.home() / name for name, program in known.items() if not program or shutil.which(program)]
    for variable, parts in _CACHE_VARIABLES.items():
        folder = os.environ.get(variable, "").split(os.pathsep)[0]
        if Path(folder).is_absolute():
            caches += [Path(folder, part) for part in parts]
    for cache in caches:
        with contextlib.suppress(OSError):
            cache.mkdir(parents=True, exist_ok=True)
    if on_macos:  # it keeps a cache folder beside each user's temporary one
        caches.append(Path(tempfile.gettempdir()).parent / "C")
    return caches
