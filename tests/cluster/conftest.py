"""One S3 server for the whole run, since it takes seconds to start, and a prefix of it for each test."""

import os
import secrets

import pytest

from support.s3 import BUCKET, S3Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    server = S3Server(tmp_path_factory.mktemp("s3"))
    server.start()
    yield server
    server.kill()


class Remote:
    def __init__(self, server):
        prefix = f"équipe {secrets.token_hex(4)}/a+b%20"
        self.url, self.store = f"s3://{BUCKET}/{prefix}", server.store(prefix)

    def sizes(self):
        return {entry["path"]: entry["size"] for page in self.store.list() for entry in page}

    def key(self, *words):
        return min(key for key in self.sizes() if all(word in key for word in words))

    def edit(self, key, change):
        self.store.put(key, change(bytes(self.store.get(key).bytes())))


@pytest.fixture
def remote(server, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    return Remote(server)
