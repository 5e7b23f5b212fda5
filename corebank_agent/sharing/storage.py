"""The folder or S3 bucket that keeps ended runs. Whatever is put there is encrypted with the vault key."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from corebank_agent.errors import CorebankError
from corebank_agent.files import sync
from corebank_agent.settings import Settings
from corebank_agent.vault import Vault

try:
    from obstore.exceptions import BaseError
    from obstore.store import LocalStore, S3Store
except ImportError:
    raise CorebankError(
        "storage_invalid", 'COREBANK_STORAGE_URL needs the extra `storage`: pip install ".[storage]"'
    ) from None

if TYPE_CHECKING:
    from obstore.store import S3Credential

_TIMEOUT = timedelta(seconds=10)
_RETRY_WITHIN = timedelta(seconds=3)
_BUCKET = re.compile(r"/([A-Za-z0-9][\w.-]*)((?:/[\w-][\w.-]*)*)/?", re.ASCII)
_FORMS = (
    "COREBANK_STORAGE_URL must be a folder's absolute path, or look like https://HOST/BUCKET or "
    "https://HOST/BUCKET/PREFIX, with no credentials. For Amazon S3, the host is s3.REGION.amazonaws.com."
)


class Storage:
    """Every method blocks, and raises `storage_unavailable` if the storage does not answer."""

    def __init__(self, settings: Settings, vault: Vault) -> None:
        self.address = settings.storage_url or ""
        self.failed_at: float | None = None
        """When the last request failed, by `time.monotonic`, unless one has succeeded since."""
        self._vault = vault
        self._folder = Path(self.address) if Path(self.address).is_absolute() else None
        self._bucket = None if self._folder else _bucket(settings, self.address)

    def put(self, key: str, sealed: bytes) -> None:
        with self._using() as store:
            store.put(key, sealed)
            if self._folder:  # The library does not flush, and the database is about to drop its copy.
                sync(self._folder / key, *(self._folder / each for each in Path(key).parents))

    def get(self, key: str) -> bytes | None:
        with self._using() as store, suppress(FileNotFoundError):
            return bytes(store.get(key).bytes())
        return None

    def put_json(self, key: str, value: Any) -> None:
        self.put(key, self._vault.seal_bytes(json.dumps(value).encode(), key))

    def get_json(self, key: str) -> Any:
        sealed = self.get(key)
        return None if sealed is None else json.loads(self._vault.open_bytes(sealed, key))

    def objects(self, prefix: str) -> Iterator[tuple[str, float, int]]:
        """The key, time and size of everything under a prefix."""
        with self._using() as store:
            for page in store.list(prefix, chunk_size=1000):
                yield from ((each["path"], each["last_modified"].timestamp(), each["size"]) for each in page)

    def remove(self, prefix: str) -> None:
        self.delete(*(key for key, _, _ in self.objects(prefix)))

    def delete(self, *keys: str) -> None:
        with self._using() as store:
            for key in keys:
                with suppress(FileNotFoundError):
                    store.delete(key)

    @contextmanager
    def _using(self) -> Iterator[LocalStore | S3Store]:
        try:
            if self._folder and not self._folder.is_dir():
                raise OSError("there is no such folder")
            yield self._bucket or LocalStore(self._folder, automatic_cleanup=True)
        except (BaseError, OSError) as error:
            self.failed_at = time.monotonic()
            message = f"The storage at {self.address} cannot be used: {_cause(error)}."
            raise CorebankError("storage_unavailable", message) from None
        self.failed_at = None


def _bucket(settings: Settings, address: str) -> S3Store:
    try:
        parts = urlsplit(address)
        plain = parts.hostname and parts.port != 0 and not re.search(r"[@?#\s]", address)
    except ValueError:
        raise CorebankError("storage_invalid", _FORMS) from None
    if not (plain and parts.scheme in ("http", "https") and (path := _BUCKET.fullmatch(parts.path))):
        raise CorebankError("storage_invalid", _FORMS)
    key, secret = (settings.storage_access_key or "").strip(), (settings.storage_secret_key or "").strip()
    # Without them, the library would ask the cloud's metadata address for credentials.
    if not (re.fullmatch(r"[!-~]+", key) and secret):
        message = "A bucket needs COREBANK_STORAGE_ACCESS_KEY and COREBANK_STORAGE_SECRET_KEY."
        raise CorebankError("storage_invalid", message)
    if not re.fullmatch(r"[\w-]+", settings.storage_region, re.ASCII):
        raise CorebankError("storage_invalid", "COREBANK_STORAGE_REGION must be a name such as us-east-1.")
    given: S3Credential = {"access_key_id": key, "secret_access_key": secret, "expires_at": None}
    endpoint = f"{parts.scheme}://{parts.netloc}"
    return S3Store(
        path[1],
        prefix=path[2].strip("/") or None,
        endpoint=endpoint,
        aws_endpoint_url_s3=endpoint,  # Otherwise the variable of that name would overrule `endpoint`.
        region=settings.storage_region,
        # Given like this, they are not mixed with an AWS_SESSION_TOKEN that is meant for something else.
        credential_provider=lambda: given,
        virtual_hosted_style_request=False,
        client_options={"allow_http": parts.scheme == "http", "timeout": _TIMEOUT},
        retry_config={"max_retries": 2, "retry_timeout": _RETRY_WITHIN},
    )


def _cause(error: Exception) -> str:
    """The same words each time, so that an outage is logged once. The library's have timings and keys."""
    text = str(error)
    if code := re.search(r"<Code>(\w+)</Code>", text):
        return f"it answers {code[1]}"
    if said := re.search(r'message: "([^"\n]+)"|(TimedOut|InvalidCertificate)', text):
        return said[1] or said[2]
    return getattr(error, "strerror", None) or text.partition("\n")[0].rpartition(" - ")[2][:200]
