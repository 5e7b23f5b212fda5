"""The deployments as the console shows and writes them."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from pydantic import Field, StrictBool, ValidationError

from corebank_agent.capability.deployment import (
    Deployment,
    DeploymentFile,
    list_deployments,
    load_deployment,
    read_deployment_file,
)
from corebank_agent.capability.secret_references import InFile, InKeyring, InVault
from corebank_agent.capability.writer import dump_yaml
from corebank_agent.discovery.explore.move_steps import is_code
from corebank_agent.errors import CorebankError, failing_as
from corebank_agent.files import write_whole
from corebank_agent.service.api.errors import bad_fields
from corebank_agent.service.api.parameters import Body
from corebank_agent.service.models import Json
from corebank_agent.service.runs import Runs
from corebank_agent.settings import Settings

# The console is told only the kind of place. It never reads a reference, nor shows its path.
_KEPT_IN: dict[type, str] = {
    InFile: "a file on the server",
    InKeyring: "the system's keyring",
    InVault: "Vault",
}


class DeploymentForm(Body):
    """All that the console may set. No key here can name a program, a file or a variable of the server."""

    base_url: str = Field(max_length=2000, repr=False)
    identity_provider: str | None = Field(default=None, max_length=2000, repr=False)
    one_session: StrictBool = False
    sign_off: str | None = Field(default=None, max_length=2000)
    locale: str | None = Field(default=None, max_length=40)
    concurrency: int | None = None
    rate_per_minute: int | None = None


def described(runs: Runs, secrets: Iterable[str]) -> list[Json]:
    """Each deployment, the default first, with its stored secrets and the state of those in `secrets`."""
    names: list[str | None] = [*list_deployments(runs.settings)]
    if any(runs.default):
        names = [runs.default[0], *(name for name in names if name != runs.default[0])]
    return [_described(runs, name, secrets) for name in names]


def _described(runs: Runs, name: str | None, secrets: Iterable[str]) -> Json:
    try:
        where = runs.deployment(name)
    except CorebankError as error:
        return {"name": name, "problem": error.message, "secrets": []}
    return {
        "name": name,
        "base_url": where.base_url,
        "form": _form_of(runs.settings, name) if name else None,
        "secrets": _secrets(runs.settings, where, secrets),
    }


def _secrets(settings: Settings, where: Deployment, names: Iterable[str]) -> list[Json]:
    stored = where.secret_store(settings).all()
    return [
        {
            "name": name,
            "is_set": where.has_secret(name),
            "stored": {"by": stored[name].by, "at": stored[name].at} if name in stored else None,
            "variable": where.variable(name),
            "kept_in": _KEPT_IN.get(type(where.secret_references.get(name))),
            "is_code": is_code(name),
        }
        for name in dict.fromkeys([*names, *stored, *where.secret_variables, *where.secret_references])
    ]


def _form_of(settings: Settings, name: str) -> Json | None:
    """None for a file with more in it. Its secrets and certificates must not follow a new address."""
    said = read_deployment_file(settings, name)[1].model_dump(mode="json", exclude_defaults=True)
    own_secrets = said.pop("shared_secrets", True) is False
    return said if own_secrets and said.keys() <= DeploymentForm.model_fields.keys() else None


def add(settings: Settings, name: str, form: DeploymentForm, by: str) -> None:
    if name == "default":
        raise bad_fields({"name": "That name stands for the service's --base-url. Choose another."})
    if not write_whole(settings.home / "deployments" / f"{name}.yaml", _text(form, by)):
        raise bad_fields({"name": "There is already a deployment with this name."})


def change(settings: Settings, name: str, form: DeploymentForm, by: str) -> None:
    before = _editable(settings, name).secret_store(settings)
    write_whole(read_deployment_file(settings, name)[0], _text(form, by), replace=True)
    if load_deployment(settings, name, None).secret_store(settings).place != before.place:
        before.clear()


def remove(settings: Settings, name: str) -> None:
    _editable(settings, name).secret_store(settings).clear()
    with (
        failing_as("home_unwritable", f"The deployment {name} cannot be removed"),
        suppress(FileNotFoundError),
    ):
        read_deployment_file(settings, name)[0].unlink()


def _editable(settings: Settings, name: str) -> Deployment:
    if _form_of(settings, name) is None:
        message = f"The deployment {name} was written on the server, and can be changed only there."
        raise CorebankError("forbidden", message)
    return load_deployment(settings, name, None)


def _text(form: DeploymentForm, by: str) -> str:
    # The service's own secrets were meant for the addresses that it was started with, not for this one.
    said = form.model_dump(exclude_defaults=True) | {"shared_secrets": False}
    try:
        declared = DeploymentFile.model_validate(said)
    except ValidationError as error:
        faults = {str(each["loc"][0]): each["msg"].removeprefix("Value error, ") for each in error.errors()}
        raise bad_fields({key: f"{text[0].upper()}{text[1:]}." for key, text in faults.items()}) from None
    return f"# Saved in the console by {by}.\n" + dump_yaml(declared.model_dump(exclude_defaults=True))
