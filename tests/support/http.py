"""A loopback HTTP server that serves files, and misbehaves on request.

with Server({"/a.bin": content}) as server:
    server.script("/a.bin", status(503), cut(1000))    # the next two requests; later ones get the file
    server.url("/a.bin"), server.requests
"""

import hashlib
import re
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


@dataclass
class Request:
    path: str
    headers: dict


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *args):
        pass

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        self.server.requests.append(Request(path, dict(self.headers)))
        script = self.server.scripts.get(path)
        self.close_connection = True
        self.content = self.server.files.get(path)
        with suppress(ConnectionError):
            (script.pop(0) if script else _Handler.serve)(self)

    def reply(self, code, body=b"", headers=None, stop_after=None):
        """A header whose value is None is left out."""
        self.send_response(code)
        for name, value in ({"Content-Length": len(body), "Connection": "close"} | (headers or {})).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[:stop_after])
        return body[stop_after:] if stop_after is not None else b""

    def serve(self, headers=None, stop_after=None):
        """Answer as a correct server does, and return the bytes that `stop_after` held back."""
        if self.content is None:
            return self.reply(404, b"<html>Not found</html>", {"Content-Type": "text/html"})
        size, etag = len(self.content), f'"{hashlib.sha256(self.content).hexdigest()[:16]}"'
        headers = {"ETag": etag} | (headers or {})
        asked = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        if not asked or self.headers.get("If-Range", etag) != etag:
            return self.reply(200, self.content, headers, stop_after)
        start = int(asked[1])
        if start >= size:
            return self.reply(416, b"", {"Content-Range": f"bytes */{size}"})
        headers = {"Content-Range": f"bytes {start}-{size - 1}/{size}"} | headers
        return self.reply(206, self.content[start:], headers, stop_after)


class InBackground:
    """For a socket server: it serves on a thread of its own within a `with`."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class Server(InBackground, ThreadingHTTPServer):
    def __init__(self, files=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files = dict(files or {})
        self.scripts = {}
        self.requests = []

    def url(self, path=""):
        return f"http://127.0.0.1:{self.server_port}{path}"

    def script(self, path, *steps):
        self.scripts.setdefault(path, []).extend(steps)

    def mirror(self, url, content):
        """Serve `content` where SD_MIRROR looks for `url`, and return that path."""
        parts = urlsplit(url)
        path = unquote(f"/{parts.netloc}{parts.path}")
        self.files[path] = content
        return path

    def as_mirror(self):
        """The environment in which `sd` downloads from this server alone."""
        return {"SD_MIRROR": self.url(), "SD_RETRY_DELAY": "0", "no_proxy": "127.0.0.1"}


def status(code, body=b"", headers=None):
    return lambda handler: handler.reply(code, body, headers)


def redirect(location):
    return status(302, headers={"Location": location})


def page(content_type="text/html"):
    return status(200, b"\n<!DOCTYPE html><html>Sign in first</html>", {"Content-Type": content_type})


def served(headers=None):
    return lambda handler: handler.serve(headers)


def cut(after, headers=None):
    """Close the connection after this many bytes of the body."""
    return lambda handler: handler.serve(headers, stop_after=after)


def stall(after, until):
    """Send this many bytes, and the rest once the `threading.Event` is set."""

    def step(handler):
        rest = handler.serve(stop_after=after)
        until.wait(60)
        handler.wfile.write(rest)

    return step
