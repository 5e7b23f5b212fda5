"""Where a capability runs: one institution's address, secrets and labels."""

from __future__ import annotations

import hashlib
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import SplitResult, quote, urlsplit

import rfc8785
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from corebank_agent.capability import secret_stores
from corebank_agent.capability.approvals import record_review, trusted_reviews
from corebank_agent.capability.locales import check_locale
from corebank_agent.capability.schema import Model, Name
from corebank_agent.capability.secret_references import (
    InVault,
    Reference,
    SecretSource,
    VaultServer,
    located_in,
)
from corebank_agent.capability.stored_secrets import StoredSecrets
from corebank_agent.errors import CorebankError, did_you_mean
from corebank_agent.settings import Settings
from corebank_agent.source import misnamed, read_yaml

DEFAULT_PORTS = {"http": 80, "https": 443}
_CONCURRENCY = 4
_QUIET_SECONDS = 1.5
_FILES = ("ca_file", "client_certificate", "client_key")
# A desktop program has no address of its own, so it is known by `desktop://NAME`, after its deployment.
DESKTOP = "desktop://"
_BROWSER_KEYS = ("base_url", "identity_provider", "sign_off", "proxy", *_FILES, "trust_page_hints")


def check_url(url: str) -> str:
    """Normalise a base URL. An error never quotes the URL, because it may hold a password."""
    url = url.strip()
    try:
        parts = urlsplit(url)
        origin = origin_of(parts)
    except ValueError:
        raise ValueError("the address has a bad host or port") from None
    if parts.scheme not in DEFAULT_PORTS or not parts.hostname:
        raise ValueError("the address must start with http:// or https:// and a host")
    if "@" in parts.netloc:
        raise ValueError(
            "the address must not hold credentials. Give the secrets username and password instead"
        )
    if re.search(r"[?#\\\s]", url) or not url.isprintable():
        raise ValueError(
            "the address must have no spaces, query or fragment. Those belong in the task's `start`"
        )
    return origin + parts.path.rstrip("/")


def origin_of(parts: SplitResult) -> str:
    """The origin as a browser spells it. Raises ValueError for a bad host or port."""
    host = (parts.hostname or "").encode("idna").decode()
    port = "" if parts.port in (None, DEFAULT_PORTS.get(parts.scheme)) else f":{parts.port}"
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{port}"


def _check_proxy(url: str) -> str:
    if not re.fullmatch(r"(https?|socks5)://[^\s/@]+/?", url):
        raise ValueError("a proxy is written http://HOST:PORT or socks5://HOST:PORT, with no credentials")
    return url


def _check_path(path: str) -> str:
    if not re.fullmatch(r"/\S*", path):
        raise ValueError("give a path under base_url, such as /logout")
    return path


def _check_command(command: object) -> object:
    if isinstance(command, str):
        raise ValueError("no shell runs it, so give a list: [PROGRAM, ARGUMENT...]")
    if isinstance(command, list) and not (command and command[0]):
        raise ValueError("give the program first: [PROGRAM, ARGUMENT...]")
    if isinstance(command, list) and any("\0" in str(each) for each in command):
        raise ValueError("an argument cannot hold a NUL character")
    return command


_Labels = Annotated[list[str], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]


class DeploymentFile(Model):
    format: Annotated[Literal[1], BeforeValidator(lambda text: 1 if text == "1" else text)] = 1
    surface: Literal["browser", "desktop"] = "browser"
    command: Annotated[list[str] | None, BeforeValidator(_check_command)] = Field(
        None, description="The desktop program and its arguments. It starts in the home, with no shell."
    )
    attach: str | None = Field(
        None, min_length=1, description="The name of a running desktop program, to use in place of `command`."
    )
    quiet_seconds: float = Field(
        _QUIET_SECONDS,
        ge=0,
        le=120,
        description="How long a desktop program must hold still before a list counts as complete.",
    )
    usual_texts: list[str] = Field(
        [], description="Texts that mean neither that the application is at work nor that it failed."
    )
    base_url: Annotated[str, AfterValidator(check_url)] | None = None
    identity_provider: Annotated[str, AfterValidator(check_url)] | None = Field(
        None, description="The address of the site where users sign on, if that is not the application."
    )
    one_session: bool = Field(False, description="The application allows each user one session.")
    sign_off: Annotated[str, AfterValidator(_check_path)] | None = Field(
        None, description="The path that ends a session when it is opened."
    )
    locale: Annotated[str, AfterValidator(check_locale)] | None = None
    proxy: Annotated[str, AfterValidator(_check_proxy)] | None = None
    ca_file: Path | None = Field(None, description="A PEM file, relative to this one.")
    client_certificate: Path | None = Field(None, description="A PEM file to show the application.")
    client_key: Path | None = Field(None, description="Its key, if that is in a file of its own.")
    secrets: dict[Name, SecretSource] = Field(
        {}, description="Where each secret is: an environment variable, a file, the keyring or Vault."
    )
    vault: VaultServer | None = None
    shared_secrets: bool = Field(
        True, description="A secret that is not under `secrets` may come from COREBANK_SECRET_NAME."
    )
    aliases: dict[str, _Labels] = Field({}, description="Other names for a recorded label.")
    trust_page_hints: bool = False
    concurrency: int = Field(_CONCURRENCY, ge=1, le=1000)
    rate_per_minute: int | None = Field(None, ge=1)

    @model_validator(mode="after")
    def _has_its_vault(self) -> Self:
        if not self.vault and any(isinstance(each, InVault) for each in self.secrets.values()):
            raise ValueError(
                "a secret is in Vault, so add its server, as in `vault: {url: https://HOST:8200}`"
            )
        return self

    @model_validator(mode="after")
    def _fits_its_surface(self) -> Self:
        if self.surface == "browser":
            if unused := sorted(self.model_fields_set & {"command", "attach", "quiet_seconds"}):
                raise ValueError(f"`{unused[0]}` needs `surface: desktop`")
        elif bool(self.command) == bool(self.attach):
            raise ValueError("a desktop deployment takes one of `command` and `attach`")
        elif unused := [key for key in _BROWSER_KEYS if getattr(self, key)]:
            raise ValueError(f"`{unused[0]}` is for a browser, so leave it out of a desktop deployment")
        return self


@dataclass(frozen=True, kw_only=True)
class Deployment:
    base_url: str
    name: str | None = None
    surface: Literal["browser", "desktop"] = "browser"
    command: tuple[str, ...] = ()
    attach: str | None = None
    quiet_seconds: float = _QUIET_SECONDS
    usual_texts: list[str] = field(default_factory=list, hash=False)
    identity_provider: str | None = None
    one_session: bool = False
    sign_off: str | None = None
    locale: str | None = None
    proxy: str | None = None
    ca_file: Path | None = None
    client_certificate: Path | None = None
    client_key: Path | None = None
    aliases: dict[str, list[str]] = field(default_factory=dict, hash=False)
    trust_page_hints: bool = False
    concurrency: int = _CONCURRENCY
    rate_per_minute: int | None = None
    secret_variables: dict[str, str] = field(default_factory=dict, hash=False, repr=False)
    shared_secrets: bool = True
    stored_secrets: dict[str, str] = field(default_factory=dict, hash=False, repr=False)
    """As they were when the deployment was loaded, so that a run types the values that it redacts."""
    secret_references: dict[str, Reference] = field(default_factory=dict, hash=False, repr=False)
    vault: VaultServer | None = field(default=None, repr=False)
    fetched_secrets: dict[str, str] = field(default_factory=dict, hash=False, repr=False)
    """The references' values. Only a deployment that `with_secrets` returned has them."""

    @property
    def origin(self) -> str:
        return "/".join(self.base_url.split("/")[:3])

    @property
    def scope(self) -> str:
        """The name under which this deployment's idempotency keys and sessions are kept."""
        return self.name or self.base_url

    @property
    def has_own_tls(self) -> bool:
        return bool(self.ca_file or self.client_certificate)

    def has_secret(self, name: str) -> bool:
        return name in self.secret_references or bool(self._secret(name))

    def secret(self, name: str) -> str:
        if value := self._secret(name):
            return value
        assert name not in self.secret_references, "a run must call with_secrets() first"
        variable = self.variable(name)
        fix = f"Set {variable}." if variable else "Give it in the console, under Set-up."
        raise CorebankError("secret_missing", f"The secret {name} is not set. {fix}")

    def variable(self, secret: str) -> str | None:
        """The environment variable that a secret comes from, if none is stored for this deployment."""
        if secret in self.secret_references:
            return None
        shared = f"COREBANK_SECRET_{secret.upper()}" if self.shared_secrets else None
        return self.secret_variables.get(secret, shared)

    async def with_secrets(self) -> Deployment:
        """This deployment, with each reference read now. A run keeps these values to its end."""
        if not (unread := self._unread()):
            return self
        return replace(self, fetched_secrets=await secret_stores.read_async(self.scope, unread, self.vault))

    def with_secrets_blocking(self) -> Deployment:
        """The same, for code that is not on an event loop."""
        if not (unread := self._unread()):
            return self
        return replace(self, fetched_secrets=secret_stores.read(self.scope, unread, self.vault))

    def _unread(self) -> dict[str, Reference]:
        return {name: each for name, each in self.secret_references.items() if not self._secret(name)}

    def secret_store(self, settings: Settings) -> StoredSecrets:
        return StoredSecrets(settings, (self.name, self.base_url, self.identity_provider))

    def _secret(self, name: str) -> str | None:
        variable = self.variable(name)
        known = self.stored_secrets.get(name) or self.fetched_secrets.get(name)
        return known or (variable and os.environ.get(variable))


def load_deployment(settings: Settings, name: str | None, base_url: str | None) -> Deployment:
    deployment = _as_declared(settings, name, base_url)
    stored = deployment.secret_store(settings).all()
    return replace(deployment, stored_secrets={secret: each.value for secret, each in stored.items()})


def _as_declared(settings: Settings, name: str | None, base_url: str | None) -> Deployment:
    if name and base_url == _desktop_address(name):
        base_url = None  # as a run's record has it
    try:
        base_url = check_url(base_url) if base_url else None
    except ValueError as error:
        raise CorebankError("deployment_invalid", f"--base-url: {error}.") from None
    if not name:
        if not base_url:
            raise CorebankError(
                "deployment_missing", "Say where to run: --base-url URL or --deployment NAME."
            )
        return Deployment(base_url=base_url)
    path, declared = read_deployment_file(settings, name)
    if declared.surface == "desktop":
        if base_url:
            message = f"The deployment {name} is a desktop program, which has no address."
            raise CorebankError("deployment_invalid", f"{message} Leave out --base-url.")
        declared = _as_desktop(declared, name)
    if base_url and declared.base_url not in (None, base_url):
        message = f"The deployment {name} is at {declared.base_url}, and its secrets are sent only there."
        raise CorebankError("deployment_invalid", f"{message} Leave out --base-url or --deployment.")
    if not (base_url := base_url or declared.base_url):
        raise CorebankError("deployment_invalid", f"{path} has no base_url. Add one, or give --base-url.")
    if declared.aliases and _aliases_hash(declared) not in trusted_reviews(settings, path):
        message = f"The aliases in {path} are not approved in their present form."
        fix = f"Review them, then run: corebank approve --deployment {name}"
        raise CorebankError("deployment_unapproved", f"{message} {fix}")
    if declared.client_key and not declared.client_certificate:
        raise CorebankError("deployment_invalid", f"{path}: client_key needs a client_certificate.")
    files = {key: path.parent / given.expanduser() for key in _FILES if (given := getattr(declared, key))}
    for key, file in files.items():
        if not file.is_file():
            raise CorebankError("deployment_invalid", f"{path}: {key}: there is no file {file}.")
    if declared.one_session:
        declared = declared.replace(concurrency=1)
    sources = declared.secrets.items()
    return Deployment(
        name=name,
        base_url=base_url,
        secret_variables={key: each for key, each in sources if isinstance(each, str)},
        secret_references={
            key: located_in(path.parent, each) for key, each in sources if not isinstance(each, str)
        },
        vault=declared.vault and located_in(path.parent, declared.vault),
        command=tuple(declared.command or ()),
        **declared.model_dump(exclude={"format", "base_url", "secrets", "vault", "command"}) | files,
    )


def _desktop_address(name: str) -> str:
    return DESKTOP + quote(name, safe="")


def _as_desktop(declared: DeploymentFile, name: str) -> DeploymentFile:
    """Two copies of a program may save over each other's work, so runs take turns unless the file says
    how many may go at once. A program that is attached to has one keyboard."""
    alone = declared.one_session or bool(declared.attach) or "concurrency" not in declared.model_fields_set
    return declared.replace(base_url=_desktop_address(name), one_session=alone)


def list_deployments(settings: Settings) -> list[str]:
    """The names of the home's deployments."""
    return sorted(path.stem for path in (settings.home / "deployments").glob("[!.]*.yaml"))


def approve_deployment(settings: Settings, name: str, by: str) -> dict[str, list[str]]:
    """Sign a deployment's aliases, and return them."""
    path, declared = read_deployment_file(settings, name)
    record_review(settings, path, _aliases_hash(declared), by)
    return declared.aliases


def read_deployment_file(settings: Settings, name: str) -> tuple[Path, DeploymentFile]:
    folder, known = settings.home / "deployments", list_deployments(settings)
    if name not in known:
        fix = did_you_mean(name, known) if known else "Describe it in a file NAME.yaml there."
        if stray := misnamed(folder / f"{Path(name).name[:60]}.yaml"):
            fix = f"Rename {stray.name} to {name}.yaml."
        raise CorebankError("deployment_not_found", f"There is no deployment {name[:100]} in {folder}. {fix}")
    path = folder / f"{name}.yaml"
    return path, read_yaml(path, DeploymentFile, "deployment")


def _aliases_hash(declared: DeploymentFile) -> str:
    return "sha256:" + hashlib.sha256(rfc8785.dumps(declared.aliases)).hexdigest()
