"""A real S3 server, SeaweedFS, on loopback ports of its own."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from datetime import timedelta

import httpx
from obstore.exceptions import BaseError
from obstore.store import S3Store

from support.environment import PROJECT, unavailable

KEY, SECRET, REGION, BUCKET = "DUMMYKEYOFTHETESTS", "dummy-secret-of-the-tests", "us-east-1", "caches"
_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
_START_SECONDS = 120


def find_weed():
    return (
        shutil.which("weed")
        or shutil.which("weed", path=PROJECT / ".tools" / "seaweedfs" / "bin")
        or unavailable(
            "SeaweedFS is not installed: micromamba create -p .tools/seaweedfs -c conda-forge seaweedfs"
        )
    )


def free_ports(count):
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


class S3Server:
    """It has one bucket and one user, and keeps its objects when it is killed and started again."""

    def __init__(self, folder):
        self.weed, self.folder = find_weed(), folder
        self.ports = dict(zip(_PORTS, free_ports(len(_PORTS)), strict=True))
        self.endpoint = f"http://127.0.0.1:{self.ports['s3.port']}"
        self.environment = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_REGION": REGION,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        user = {
            "name": "tests",
            "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
            "actions": ["Admin"],
        }
        (folder / "users.json").write_text(json.dumps({"identities": [user]}))

    def store(self, prefix=None):
        """A client that is not sd's, to see and to damage what is there."""
        return S3Store(
            BUCKET,
            prefix=prefix,
            config={
                "endpoint": self.endpoint,
                "region": REGION,
                "access_key_id": KEY,
                "secret_access_key": SECRET,
            },
            client_options={"allow_http": True, "timeout": timedelta(seconds=30)},
            retry_config={"max_retries": 0},
        )

    def start(self):
        settings = {
            **self.ports,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "dir": self.folder,
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 40,
            "volume.minFreeSpace": 0,
            "filer.localSocket": "filer.sock",
            "s3": "true",
            "s3.config": "users.json",
            "s3.localSocket": "s3.sock",
            "s3.port.iceberg": 0,
        }
        command = [self.weed, "server", *(f"-{name}={value}" for name, value in settings.items())]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        deadline = time.monotonic() + _START_SECONDS
        while not self._takes_objects():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"SeaweedFS did not start:\n{(self.folder / 'log').read_text()[-3000:]}")
            time.sleep(0.1)

    def _takes_objects(self):
        with suppress(httpx.HTTPError, BaseError, OSError):
            # A bucket is a folder of the filer, whose own interface needs no signature.
            httpx.post(f"http://127.0.0.1:{self.ports['filer.port']}/buckets/{BUCKET}/", trust_env=False)
            self.store().put("ready", bytes(100_000))
            return True
        return False

    def kill(self):
        self.process.kill()
        self.process.wait()
