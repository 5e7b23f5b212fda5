"""Reads secrets from files, the system's keyring and Vault. No error quotes a secret or a library's text."""

from __future__ import annotations

import asyncio
import os
import stat
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from corebank_agent.capability.secret_references import InFile, InKeyring, Reference, VaultServer
from corebank_agent.encoding import decode
from corebank_agent.errors import CorebankError

if TYPE_CHECKING:
    import hvac

WAIT_SECONDS = 15.0
_VAULT_SECONDS = 10
_MOST_BYTES = 65_536
_MOST_STUCK = 20

# The reads that were given up and have not returned, for each deployment.
_stuck: dict[str, list[Future[dict[str, str]]]] = {}
_approle_tokens: dict[VaultServer, str] = {}


class SecretStoreDown(CorebankError):
    """The store did not answer, so the same read may succeed later with nothing changed."""


class _Unavailable(Exception):
    """Its text says why, and how to mend that."""

    def __init__(self, why: str, *, down: bool = False) -> None:
        super().__init__(why)
        self.down = down


def read(scope: str, references: Mapping[str, Reference], server: VaultServer | None) -> dict[str, str]:
    reading = _start(scope, references, server)
    try:
        return reading.result(WAIT_SECONDS)
    except TimeoutError:
        raise _given_up(scope, reading) from None


async def read_async(
    scope: str, references: Mapping[str, Reference], server: VaultServer | None
) -> dict[str, str]:
    reading = _start(scope, references, server)
    try:
        return await asyncio.wait_for(asyncio.wrap_future(reading), WAIT_SECONDS)
    except TimeoutError:
        raise _given_up(scope, reading) from None


def _start(
    scope: str, references: Mapping[str, Reference], server: VaultServer | None
) -> Future[dict[str, str]]:
    """A locked keyring or a lost mount may never answer. So a read takes no thread from the event loop's
    pool, which the database needs, and does not keep the process from ending."""
    _stuck[scope] = [each for each in _stuck.get(scope, ()) if not each.done()]
    if len(_stuck[scope]) >= _MOST_STUCK:
        raise _no_answer(scope)
    reading: Future[dict[str, str]] = Future()
    reading.set_running_or_notify_cancel()

    def work() -> None:
        try:
            reading.set_result(_read_each(references, server))
        except Exception as error:  # noqa: BLE001 - it is raised again in the caller
            reading.set_exception(error)

    threading.Thread(target=work, name="secrets", daemon=True).start()
    return reading


def _given_up(scope: str, reading: Future[dict[str, str]]) -> CorebankError:
    _stuck[scope].append(reading)
    return _no_answer(scope)


def _no_answer(scope: str) -> CorebankError:
    message = f"The secrets of {scope} were not given within {WAIT_SECONDS:g} s."
    advice = "See whether their keyring is locked, or their server or disk is down."
    return SecretStoreDown("secret_unavailable", f"{message} {advice}")


def _read_each(references: Mapping[str, Reference], server: VaultServer | None) -> dict[str, str]:
    # A path is read once, so that a user name and its password are of the same version.
    paths: dict[str, dict[str, Any]] = {}
    found = {}
    for name, reference in references.items():
        try:
            if isinstance(reference, InFile):
                found[name] = _from_file(reference.file)
            elif isinstance(reference, InKeyring):
                found[name] = _from_keyring(reference.keyring, reference.user or name)
            else:
                assert server is not None
                if (path := reference.vault) not in paths:
                    paths[path] = _from_vault(server, path)
                if (key := reference.key or name) not in paths[path]:
                    raise _Unavailable(f"{path} in Vault has no key {key}. Add it, or correct `key`.")
                found[name] = _one_line(paths[path][key], f"the key {key} of {path} in Vault")
        except _Unavailable as why:
            kind = SecretStoreDown if why.down else CorebankError
            raise kind("secret_unavailable", f"The secret {name} cannot be read: {why}") from None
    return found


def _one_line(value: object, where: str) -> str:
    """A line break or a tab would be typed as a key that submits the form or leaves the field."""
    if type(value) not in (str, int):
        raise _Unavailable(f"{where} is not text. Store it as a string.")
    if not (text := str(value).rstrip("\r\n")).strip():
        raise _Unavailable(f"{where} is empty. Put the secret there.")
    if not text.isprintable():
        raise _Unavailable(f"{where} has several lines, a tab or a hidden character. Keep only the secret.")
    return text


def _from_file(path: Path) -> str:
    try:
        about = path.stat()
        if not stat.S_ISREG(about.st_mode) or about.st_size > _MOST_BYTES:
            raise _Unavailable(f"{path} is not a plain file of at most 64 KB. Name the secret's own file.")
        text, not_utf8 = decode(path.read_bytes())
        if not_utf8:  # A wrong guess at the encoding would be a wrong password, which may lock the account.
            raise not_utf8
    except OSError as error:
        raise _Unavailable(f"{path}: {error.strerror}. Make it a file that this user can read.") from None
    except UnicodeError:
        raise _Unavailable(f"{path} is not UTF-8 text. Save it as that.") from None
    if (secret := _one_line(text, str(path))) != secret.strip():  # Windows's `echo X > FILE` adds one.
        raise _Unavailable(
            f"{path} has a space before or after the secret. Remove it, or use another source."
        )
    return secret


def _lacks(extra: str) -> _Unavailable:
    return _Unavailable(f"the extra `{extra}` is not installed. Install it with: pip install '.[{extra}]'")


def _from_keyring(service: str, user: str) -> str:
    try:
        import keyring
        from keyring.errors import NoKeyringError
    except ImportError:
        raise _lacks("keyring") from None
    try:
        value = keyring.get_password(service, user)
    except NoKeyringError:
        raise _Unavailable("this session has no keyring. On a server, use a file or Vault.") from None
    except Exception as error:  # noqa: BLE001 - each system's backend has errors of its own
        raise _Unavailable(f"the keyring refused ({type(error).__name__}). Unlock it.") from None
    if value is None:
        raise _Unavailable(f"the keyring has no such entry. Run: keyring set {service} {user}")
    return _one_line(value, f"the keyring's entry {service} {user}")


def _from_vault(server: VaultServer, path: str) -> dict[str, Any]:
    try:
        import hvac
        from hvac import exceptions as refused
    except ImportError:
        raise _lacks("vault") from None
    at = f"Vault at {server.url}"
    if server.ca_file and not server.ca_file.is_file():
        raise _Unavailable(f"there is no file {server.ca_file}. Correct `ca_file` under `vault`.")
    # An empty token keeps the library from looking for a person's own, in ~/.vault-token.
    verify = str(server.ca_file) if server.ca_file else None
    client = hvac.Client(server.url, "", verify=verify, timeout=_VAULT_SECONDS, namespace=server.namespace)
    try:
        if token := _approle_tokens.get(server):
            try:
                return _read_path(client, token, path)
            except refused.Forbidden:  # The token has expired.
                _approle_tokens.pop(server, None)
        return _read_path(client, _token(client, server), path)
    except refused.Forbidden:
        why = f"{at} refuses to show {path}. Check the path, the token's policy and its expiry."
    except refused.InvalidPath:
        why = f"{at} has nothing at {path}. Give the path as `vault kv get` takes it."
    except refused.VaultDown:
        raise _Unavailable(f"{at} is sealed or down. Unseal it.", down=True) from None
    except (
        refused.InternalServerError,
        refused.BadGateway,
        refused.RateLimitExceeded,
        refused.UnexpectedError,  # such as a proxy's 504
    ) as error:
        why = f"{at} is failing ({type(error).__name__}). See its log, and check `url` under `vault`."
        raise _Unavailable(why, down=True) from None
    except (refused.VaultError, LookupError, TypeError, ValueError) as error:
        why = f"{at} gave no secret ({type(error).__name__}). Check `url` and `namespace` under `vault`."
    except OSError as error:
        why = f"{at} cannot be reached ({type(error).__name__}). Check `url` and `ca_file` under `vault`."
        raise _Unavailable(why, down=True) from None
    finally:
        client.adapter.close()
    raise _Unavailable(why)


def _token(client: hvac.Client, server: VaultServer) -> str:
    from hvac.exceptions import Forbidden, InvalidRequest

    if server.token_file:
        return _from_file(server.token_file)
    if server.role_id and server.secret_id_file:
        client.token, secret_id = "", _from_file(server.secret_id_file)
        try:
            client.auth.approle.login(server.role_id, secret_id, mount_point=server.approle_path)
        except (Forbidden, InvalidRequest):
            why = f"Vault at {server.url} refuses the AppRole. Check `role_id` and `secret_id_file`."
            raise _Unavailable(why) from None
        _approle_tokens[server] = token = str(client.token)
        return token
    if token := os.environ.get("VAULT_TOKEN", "").strip():
        return token
    raise _Unavailable("there is no token for Vault. Give `token_file` or `role_id`, or set VAULT_TOKEN.")


def _read_path(client: hvac.Client, token: str, path: str) -> dict[str, Any]:
    """As `vault kv get` does, ask what is mounted there, since version 2 keeps its data at another path."""
    client.token = token
    reply: Any = client.adapter.get(f"/v1/sys/internal/ui/mounts/{quote(path)}")
    mount = reply["data"]
    if (mount.get("options") or {}).get("version") != "2":
        reply = client.adapter.get(f"/v1/{quote(path)}")
        return dict(reply["data"])
    reply = client.adapter.get(f"/v1/{quote(mount['path'])}data/{quote(path.removeprefix(mount['path']))}")
    return dict(reply["data"]["data"])
