"""How a deployment file says where a secret is kept. It never holds the secret."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from corebank_agent.capability.model import Model

_M = TypeVar("_M", bound=Model)
_Text = Annotated[str, Field(min_length=1, max_length=500)]


def _check_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError(
            "give the upper-case name of an environment variable, or a reference such as {file: PATH}, "
            "never the secret itself"
        )
    return name


def _check_vault_path(path: str) -> str:
    parts = path.strip("/").split("/")
    if len(parts) < 2 or {"", ".", ".."} & set(parts) or not path.isprintable():
        raise ValueError("give the path as `vault kv get` takes it, such as secret/corebank/north")
    return "/".join(parts)


def _check_vault_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", url):
        raise ValueError("the address is written https://HOST:PORT, with no credentials")
    return url.rstrip("/")


class InFile(Model):
    file: Path = Field(description="A file whose one line is the secret, relative to this file.")


class InKeyring(Model):
    keyring: _Text = Field(description="The entry's service, in the system's keyring.")
    user: _Text | None = Field(None, description="The entry's user name. The default is the secret's name.")


class InVault(Model):
    vault: Annotated[_Text, AfterValidator(_check_vault_path)] = Field(
        description="The path, as `vault kv get` takes it."
    )
    key: _Text | None = Field(None, description="The key at that path. The default is the secret's name.")


class VaultServer(Model):
    """A HashiCorp Vault or OpenBao server. With no way to log in given here, the token is VAULT_TOKEN."""

    url: Annotated[str, AfterValidator(_check_vault_url)]
    namespace: _Text | None = None
    ca_file: Path | None = Field(None, description="A PEM file of the authorities that sign the server.")
    token_file: Path | None = Field(None, description="A file that holds a token, such as an agent's sink.")
    role_id: _Text | None = Field(None, description="An AppRole to log in with.")
    secret_id_file: Path | None = Field(None, description="A file that holds that role's secret id.")
    approle_path: _Text = Field("approle", description="Where the AppRole method is mounted.")

    @model_validator(mode="after")
    def _one_login(self) -> Self:
        if bool(self.role_id) != bool(self.secret_id_file):
            raise ValueError("role_id and secret_id_file go together")
        if self.role_id and self.token_file:
            raise ValueError("give either token_file, or role_id and secret_id_file")
        return self


Reference = InFile | InKeyring | InVault


def _kind(value: Any) -> str | None:
    if isinstance(value, str):
        return "variable"
    keys = value if isinstance(value, dict) else getattr(type(value), "model_fields", ())
    return next((f"in_{key}" for key in ("file", "keyring", "vault") if key in keys), None)


SecretSource = Annotated[
    Annotated[str, AfterValidator(_check_variable), Tag("variable")]
    | Annotated[InFile, Tag("in_file")]
    | Annotated[InKeyring, Tag("in_keyring")]
    | Annotated[InVault, Tag("in_vault")],
    Discriminator(
        _kind,
        custom_error_type="unknown_kind",
        custom_error_message="Expected a variable's name, or a mapping with the key file, keyring or vault",
    ),
]


def located_in(folder: Path, said: _M) -> _M:
    """The same, with each of its files found from `folder`."""
    return said.replace(**{key: folder / each.expanduser() for key, each in said if isinstance(each, Path)})
