"""Where other programs keep the user's credentials.

A store is hidden from the sandbox and from the file tools. A package manager's settings must stay readable, or no
install would work, so the tokens in them are masked instead.
"""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from nexforge.base.text import decode
from nexforge.config.places import typed_path

MAX_SETTINGS_BYTES = 1_000_000

# These names lie under the user's home.
_KEYS_AND_PASSWORDS = """
    .ssh .gnupg .netrc _netrc .authinfo .authinfo.gpg .git-credentials .config/git/credentials .git-credential-cache
    .cache/git/credential .password-store .local/share/keyrings .local/share/kwalletd .pki .config/op .op
    .config/Bitwarden .config/sops .config/age .vault-token .pgpass .my.cnf .mylogin.cnf .pypirc .subversion/auth
    .config/gh .config/hub .config/glab-cli .config/tea Library/Keychains
"""
_CLOUDS_AND_CLUSTERS = """
    .aws .azure .config/gcloud .boto .s3cfg .oci .aliyun .ossutilconfig .tccli .cos.conf .hcloud .obsutilconfig
    .config/doctl .config/hcloud .config/linode-cli .config/scw .config/openstack .bluemix .config/rclone .mc
    .kube .minikube/certs .minikube/profiles .talos .config/argocd .config/helm/registry .config/helm/repositories.yaml
    .docker/config.json .docker/machine .config/containers/auth.json
    .terraformrc .terraform.d/credentials.tfrc.json .pulumi/credentials.json .databrickscfg .snowflake .kaggle
    .fly/config.yml .railway/config.json .config/netlify .local/share/com.vercel.cli .config/.wrangler/config
    .wrangler/config .cloudflared .config/configstore/firebase-tools.json .config/stripe .sentryclirc .config/ngrok
"""
_BROWSERS_AND_MAIL = """
    .mozilla .config/mozilla .librewolf .zen .thunderbird .config/google-chrome .config/google-chrome-beta
    .config/chromium .config/BraveSoftware .config/microsoft-edge .config/vivaldi .config/opera
    snap/firefox snap/chromium .var/app Library/Safari Library/Cookies Library/Mail
"""
_UNDER_APPLICATION_SUPPORT = ("Google/Chrome", "Chromium", "Firefox", "BraveSoftware", "Microsoft Edge", "Arc")
_HISTORIES = """
    .bash_history .zsh_history .zhistory .histfile .sh_history .history .bash_sessions .zsh_sessions
    .local/share/fish/fish_history .local/share/atuin .local/share/powershell/PSReadLine .config/nushell/history.txt
    .python_history .node_repl_history .psql_history .mysql_history .sqlite_history .rediscli_history
"""
# By the agent's program, which gets its own when it is the developer.
_LOGINS_OF_AGENTS = {
    "claude": ".claude/.credentials.json .claude/settings.json .claude/history.jsonl .claude/projects .claude.json",
    "codex": ".codex/auth.json .codex/config.toml .codex/history.jsonl .codex/sessions",
    "gemini": ".gemini/oauth_creds.json .gemini/mcp-oauth-tokens.json .gemini/settings.json .gemini/.env",
    "qwen": ".qwen/oauth_creds.json .qwen/settings.json .qwen/.env",
    "pi": ".pi/agent/auth.json .pi/agent/models.json",
    "mini": ".config/mini-swe-agent/.env",
    "opencode": ".local/share/opencode/auth.json",
    "copilot": ".config/github-copilot .copilot/config.json",
    "cursor-agent": ".config/cursor/auth.json .config/Cursor/User/globalStorage",
    "aider": ".aider.conf.yml .aider/oauth-keys.env",
    "goose": ".config/goose/secrets.yaml",
    "amp": ".local/share/amp/secrets.json",
    "kimi": ".kimi/credentials .kimi/config.toml",
    "cn": ".continue/config.yaml .continue/config.json .continue/.env",
}
# Each moves a store. It holds a path, or a list of them, to which the text here is added.
_MOVING_VARIABLES = {
    **dict.fromkeys(("GNUPGHOME", "NETRC", "PASSWORD_STORE_DIR", "PGPASSFILE", "GH_CONFIG_DIR", "HISTFILE"), ""),
    **dict.fromkeys(("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "AZURE_CONFIG_DIR", "KUBECONFIG"), ""),
    **dict.fromkeys(("CLOUDSDK_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS", "XAUTHORITY"), ""),
    "DOCKER_CONFIG": "config.json",
    "CODEX_HOME": "auth.json",
    "CLAUDE_CONFIG_DIR": ".credentials.json",
}
_MOVED_FOLDERS = {".config/": "XDG_CONFIG_HOME", ".local/share/": "XDG_DATA_HOME"}

_PACKAGE_SETTINGS = """
    .npmrc .yarnrc .yarnrc.yml .bunfig.toml .config/pnpm/rc .config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml
    .config/pypoetry/auth.toml .condarc .cargo/credentials.toml .cargo/credentials .cargo/config.toml .config/go/env
    .m2/settings.xml .gradle/gradle.properties .sbt/.credentials .nuget/NuGet/NuGet.Config .gem/credentials
    .bundle/config .config/composer/auth.json .composer/auth.json .cache/huggingface/token
"""
_PACKAGE_VARIABLES = {
    "NPM_CONFIG_USERCONFIG": "",
    "npm_config_userconfig": "",
    "PIP_CONFIG_FILE": "",
    "CARGO_HOME": "credentials.toml",
    "GRADLE_USER_HOME": "gradle.properties",
}
_TOKEN_FORMS = re.compile(
    r"""(?:token|password|passphrase|secret|_auth|authIdent|api_?key)["']?[ \t]*(?:[=:>]|value=)[ \t]*["']?
            (?:Bearer[ ])?([^\s"'<]+)
      | ://(?:[^/\s:@]*:)?([^/\s@]+)@
      | ^BUNDLE_\w+__\w+:[ ]*["']?(?:[^\s:"'/]+:)?([^\s"'/]+)["']?\r?$
      | "git(?:hub|lab)\.com":[ ]*"([^"]+)"
      | \A(hf_\w+)""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


def credential_stores(project: Path, opened: Iterable[str] = ()) -> list[Path]:
    """Those that exist, with every link followed, less those in a path that the user has `opened`."""
    names = " ".join([_KEYS_AND_PASSWORDS, _CLOUDS_AND_CLUSTERS, _BROWSERS_AND_MAIL, _HISTORIES]).split()
    names += [name for logins in _LOGINS_OF_AGENTS.values() for name in logins.split()]
    names += [f"Library/Application Support/{name}" for name in _UNDER_APPLICATION_SUPPORT]
    open_paths = real_paths(project, opened)
    stores = []
    for store in _existing(names, _MOVING_VARIABLES):
        holds_the_work = project.is_relative_to(store) or Path.home().is_relative_to(store)
        if not holds_the_work and not any(map(store.is_relative_to, open_paths)):
            stores.append(store)
    return stores


def is_credential(path: Path, project: Path, opened: Iterable[str]) -> bool:
    """`path` has no links in it."""
    if not any(map(path.is_relative_to, credential_stores(project))):
        return False
    return not any(map(path.is_relative_to, real_paths(project, opened)))


def logins_of(program: str) -> list[str]:
    return [f"~/{name}" for name in _LOGINS_OF_AGENTS.get(program, "").split()]


def real_paths(project: Path, typed: Iterable[str]) -> list[Path]:
    return [Path(os.path.realpath(project / typed_path(name))) for name in typed]


def package_tokens() -> set[str]:
    """A value such as `${NPM_TOKEN}` only names a variable."""
    tokens: set[str] = set()
    for file in _existing(_PACKAGE_SETTINGS.split(), _PACKAGE_VARIABLES):
        with contextlib.suppress(OSError), file.open("rb") as settings:
            text = decode(settings.read(MAX_SETTINGS_BYTES))
            tokens.update("".join(groups) for groups in _TOKEN_FORMS.findall(text))
    return {token for token in tokens if not token.startswith("$")}


def _existing(names: list[str], variables: dict[str, str]) -> Iterator[Path]:
    """Plain files and folders alone: `HISTFILE` is often `/dev/null`. Each is given once."""
    home = Path.home()
    paths = [f"{home}/{name}" for name in names]
    for start, variable in _MOVED_FOLDERS.items():
        if moved_to := os.environ.get(variable):
            paths += [f"{moved_to}/{name.removeprefix(start)}" for name in names if name.startswith(start)]
    for variable, inner_name in variables.items():
        values = os.environ.get(variable, "").split(os.pathsep)
        paths += [str(Path(value, inner_name)) for value in values if Path(value).is_absolute()]
    found = {Path(os.path.realpath(path)) for path in paths if os.access(path, os.F_OK)}
    return (path for path in sorted(found) if path.is_file() or path.is_dir())
