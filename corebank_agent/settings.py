"""Settings come from arguments, then COREBANK_* variables, then `corebank.yaml` in the home."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, ValidationError, create_model, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from corebank_agent.errors import CorebankError
from corebank_agent.source import misnamed, read_source

SETTINGS_FILE = "corebank.yaml"
STATE_FOLDER = ".corebank"
DEFAULT_MODEL = "gpt-6.1-sol"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="COREBANK_", env_ignore_empty=True, allow_inf_nan=False)

    home: Path = Field(default_factory=Path.cwd)
    browser: Path | None = None
    headed: bool = False
    browser_sandbox: bool = True
    download_limit_mb: int = Field(500, ge=1)
    evidence_limit_mb: int = Field(500, ge=1)
    step_timeout: float = Field(20, gt=0)
    policy: Path | None = None
    trusted_keys: Annotated[list[str], NoDecode] = []
    database_url: str | None = Field(None, repr=False)
    storage_url: str | None = Field(None, repr=False)
    storage_region: str = "us-east-1"
    storage_access_key: str | None = Field(None, repr=False)
    storage_secret_key: str | None = Field(None, repr=False)
    hold_seconds: float = Field(900, ge=0)
    outage_retries: int = Field(120, ge=0)
    call_wait_seconds: float = Field(30, ge=0)
    webhook_url: str | None = Field(None, repr=False)
    webhook_secret: str | None = Field(None, repr=False)
    queue_limit: int = Field(1000, ge=1)
    worker_sessions: int = Field(2, ge=1, le=100)
    worker_host: str = "127.0.0.1"
    worker_silence_seconds: float = Field(15, ge=1)
    drain_seconds: float = Field(25, ge=0)
    allowed_hosts: Annotated[list[str], NoDecode] = []
    session_hours: float = Field(12, gt=0, le=24 * 30)
    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: str | None = Field(None, repr=False)
    oidc_scopes: str = "openid profile email"
    oidc_groups_claim: str = "groups"
    oidc_viewer_groups: Annotated[list[str], NoDecode] = []
    oidc_operator_groups: Annotated[list[str], NoDecode] = []
    oidc_admin_groups: Annotated[list[str], NoDecode] = []
    oidc_tokens_may_approve: bool = False
    retention_days: int | None = Field(None, ge=0)
    min_free_mb: int = Field(100, ge=0)
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["info", "warning", "error"] = "info"
    llm_model: str = DEFAULT_MODEL
    llm_reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    llm_reply_tokens: int = Field(16_384, ge=1)
    llm_context_tokens: int | None = Field(None, ge=256)
    llm_menu: int = Field(0, ge=0)
    llm_timeout: float = Field(120, gt=0)
    discovery_max_moves: int = Field(200, ge=1)
    discovery_max_tokens: int = Field(200_000, ge=1)
    discovery_max_seconds: float = Field(600, gt=0)
    agent_idle_seconds: float = Field(1800, gt=0)
    view_tokens: int = Field(1500, ge=1)
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"

    @field_validator("home", "policy")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().resolve()

    @field_validator("browser")
    @classmethod
    def _expanded(cls, path: Path | None) -> Path | None:
        return path and path.expanduser()

    @field_validator("trusted_keys", "allowed_hosts", mode="before")
    @classmethod
    def _split(cls, keys: object) -> object:
        return keys.replace(",", " ").split() if isinstance(keys, str) else keys

    @field_validator("oidc_viewer_groups", "oidc_operator_groups", "oidc_admin_groups", mode="before")
    @classmethod
    def _split_groups(cls, groups: object) -> object:
        """At semicolons, since a directory's names have spaces and commas."""
        return [*filter(None, map(str.strip, groups.split(";")))] if isinstance(groups, str) else groups

    @model_validator(mode="after")
    def _default_policy(self) -> Self:
        if self.policy is None and (self.home / "policy.yaml").is_file():
            self.policy = self.home / "policy.yaml"
        return self

    @property
    def capabilities_dir(self) -> Path:
        return self.home / "capabilities"

    @property
    def evidence_dir(self) -> Path:
        return self.home / "evidence"

    @property
    def state_dir(self) -> Path:
        """Keys, journals and tokens. It is made on first use, for its owner alone."""
        path = self.home / STATE_FOLDER
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            message = f"{path} cannot be made: {error.strerror}. Set COREBANK_HOME to a writable folder."
            raise CorebankError("home_unwritable", message) from None
        return path


def load_settings(**overrides: Any) -> Settings:
    """Read the settings. An override of None is ignored, so an option that was not given can be passed on."""
    given = {name: value for name, value in overrides.items() if value is not None}
    home = Path(given.get("home") or os.environ.get("COREBANK_HOME") or ".").expanduser().resolve()
    from_file: dict[str, Any] = {}
    if (home / SETTINGS_FILE).exists():
        from_file = {
            name: value for name, value in read_settings_file(home).items() if not os.getenv(_variable(name))
        }
    try:
        settings = Settings(**(from_file | given))
    except ValidationError as error:
        faults = [f"{_variable(str(fault['loc'][0]))}: {fault['msg']}." for fault in error.errors()]
        raise CorebankError("settings_invalid", "\n".join(faults)) from None
    # A policy saved under the wrong name must not be ignored: every run would lack its limits.
    for name in (SETTINGS_FILE,) if settings.policy else (SETTINGS_FILE, "policy.yaml"):
        if stray := misnamed(home / name):
            raise CorebankError("settings_invalid", f"{stray} would not be read. Rename it to {name}.")
    return settings


def _variable(name: str) -> str:
    return f"COREBANK_{name.upper()}"


def read_settings_file(home: Path) -> dict[str, Any]:
    source = read_source(home / SETTINGS_FILE, "settings_invalid")
    fields: dict[str, Any] = {
        name: (field.annotation, field) for name, field in Settings.model_fields.items()
    }
    del fields["home"]
    model = create_model("SettingsFile", __config__=ConfigDict(extra="forbid"), **fields)
    values: dict[str, Any] = source.validate(model).model_dump(exclude_unset=True)
    if "policy" in values:
        values["policy"] = home / values["policy"].expanduser()
    return values
