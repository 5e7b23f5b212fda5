"""A private SeaweedFS on loopback, as a real S3 store for tests."""

import json
import shutil
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx2
from obstore.exceptions import BaseError
from obstore.store import S3Store

from benchmarks.cluster import until

_KEY, _SECRET, _BUCKET = "corebank", "a-secret-for-the-bucket", "evidence"
_PORTS = [f"{server}.port{kind}" for server in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


def program():
    """None if it is not installed."""
    return shutil.which("weed")


class Seaweed:
    """`settings` are those of a node that uses it. It keeps its data and its address across `kill`."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in _PORTS]
            self._ports = {name: probe.getsockname()[1] for name, probe in zip(_PORTS, probes, strict=True)}
        endpoint = f"http://127.0.0.1:{self._ports['s3.port']}"
        self.settings = {
            "storage_url": f"{endpoint}/{_BUCKET}/north",
            "storage_access_key": _KEY,
            "storage_secret_key": _SECRET,
        }
        self.bucket = S3Store(
            _BUCKET,
            endpoint=endpoint,
            aws_endpoint_url_s3=endpoint,
            region="us-east-1",
            access_key_id=_KEY,
            secret_access_key=_SECRET,
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )
        user = {
            "name": _KEY,
            "credentials": [{"accessKey": _KEY, "secretKey": _SECRET}],
            "actions": ["Admin"],
        }
        (self.folder / "s3.json").write_text(json.dumps({"identities": [user]}))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        options = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none"]
        options += ["-dir=.", "-master.volumeSizeLimitMB=64", "-volume.max=100", "-volume.minFreeSpace=0"]
        options += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"]
        options += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
        options += [f"-{name}={port}" for name, port in self._ports.items()]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [program(), "server", *options], cwd=self.folder, stdout=log, stderr=log
            )
        try:
            until(self._takes_a_file, 300)
        except BaseException:
            self.kill()
            raise

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _takes_a_file(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with suppress(httpx2.TransportError, BaseError, OSError):
            # A folder there is a bucket.
            httpx2.post(f"http://127.0.0.1:{self._ports['filer.port']}/buckets/{_BUCKET}/", trust_env=False)
            # Just after its start it may take one file, and then none for 15 seconds.
            return all(self.bucket.put(f"ready/{number}", b"ready" * 1000) for number in range(3))
