"""sd and its streaming peers, each in a process of its own, with its copy of the photos in one bucket."""

import json
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import sdcore
from benchmarks.harness import PROJECT, conversation, peer_python

sys.path.append(str(PROJECT / "tests"))
from support.faulty_store import FaultyStore
from support.s3 import BUCKET, S3Server

_SCRIPTS = Path(__file__).with_name("peers")
_PEERS = {
    "LitData": ("litdata", "litdata==0.2.78"),
    "MosaicML Streaming": ("mosaic", "mosaicml-streaming==0.13.0"),
}
_ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "S3_ENDPOINT_URL")
# So that nothing leaves this machine.
_OFFLINE = {
    "LITDATA_DISABLE_VERSION_CHECK": "1",
    # Inside a Lightning Studio, LitData asks the cloud's metadata address whatever the AWS variables say.
    "LIGHTNING_CLUSTER_ID": "",
    "HF_HUB_OFFLINE": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "no_proxy": "127.0.0.1",
}


class Reading(NamedTuple):
    seconds: float
    rows: list[int]


@dataclass(frozen=True)
class Reader:
    """One library in one setting. Each job begins with an empty scratch folder of `size` bytes."""

    name: str
    setting: str
    ask: Callable[[str], str]
    source: str
    scratch: Path | None = None
    size: int | None = None

    def read(self, **job: Any) -> Reading:
        """`peers/jobs.py` says what a job can be."""
        if self.scratch:
            shutil.rmtree(self.scratch, ignore_errors=True)
        job |= {"setting": self.setting, "source": self.source, "scratch": self.scratch, "size": self.size}
        return Reading(**json.loads(self.ask(json.dumps(job, default=str))))


class Contest:
    """`readers` stream through `proxy`, sd first; `local` is sd on a disk. All end with the `stack`."""

    def __init__(self, stack: ExitStack, folder: Path, photos: Path, file_size: int, delay: float) -> None:
        starts = {"sd": ("sd", sys.executable, "sd_streaming.py")}
        for name, (short, requirement) in _PEERS.items():
            python = peer_python(f"{short}-streaming", requirement, upon="torchvision")
            starts[name] = short, python, f"{short}_streaming_peer.py"

        (folder / "server").mkdir()
        server = S3Server(folder / "server")
        server.start()
        stack.callback(server.kill)
        self.proxy = stack.enter_context(FaultyStore(server, delay))
        environment = self.proxy.environment | dict.fromkeys(_ENDPOINTS, self.proxy.endpoint) | _OFFLINE
        stack.enter_context(mock.patch.dict(os.environ, environment))

        scratch = folder / "node", sum(path.stat().st_size for path in photos.glob("*/*.jpg")) // 4
        self.readers: list[Reader] = []
        # The size of each object, by library.
        self.stored: dict[str, list[int]] = {}
        for name, (short, python, script) in starts.items():
            ask = stack.enter_context(conversation(f"{short}-streaming", [python, _SCRIPTS / script]))
            settings = json.loads(ask())
            copy, source, bucket = folder / short, f"s3://{BUCKET}/{short}", server.store(short)
            if name in _PEERS:
                ask(json.dumps({"photos": str(photos), "folder": str(copy), "file_size": file_size}))
                for path in copy.iterdir():
                    bucket.put(path.name, path)
                shutil.rmtree(copy)
            else:
                # sd fills a file to nine tenths of the shard size.
                sdcore.prepare(
                    photos, name="photos", shuffle=0, shard_size=file_size * 10 // 9, cache_dir=copy
                )
                sdcore.push("photos@arrow-shuffle0", source, cache_dir=copy)
                self.local = Reader("sd from a local disk", settings[0], ask, str(copy))
            self.stored[name] = [each["size"] for each in bucket.list().collect()]
            self.readers += [Reader(name, setting, ask, source, *scratch) for setting in settings]
        # Or the first epochs would compete with the writing of these copies to the disk.
        os.sync()
