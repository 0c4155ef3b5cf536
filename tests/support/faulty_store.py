"""A loopback proxy before the S3 server, which counts bytes, delays answers and misbehaves on request.

with FaultyStore(server, delay=0.02) as proxy:
    proxy.fault = lambda method, path: "cut" if path.endswith(".arrow") else None
    proxy.environment, proxy.fetched, proxy.bytes

"503" and "500" are S3's errors, and "reset" closes without an answer: the server sees none of these requests.
"cut" closes halfway through the body, "stall" falls silent there, and "flip" changes the byte there; an
answer with no body passes them unharmed.
"""

import select
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from support.http import InBackground

_ERRORS = {"503": "SlowDown", "500": "InternalError"}
_PIECE = 1 << 20


@dataclass
class _Answer:
    path: str
    is_object: bool
    sent: int = 0


class FaultyStore(InBackground, ThreadingHTTPServer):
    """A path is decoded, starts with the bucket, and has no query. `delay` comes before every answer."""

    # A connection that finds the queue full is tried again only after a second.
    request_queue_size = 256

    def __init__(self, server, delay=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target, self.delay = urlsplit(server.endpoint).netloc, delay
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.environment = server.environment | {"AWS_ENDPOINT_URL": self.endpoint}
        self.fault = None
        self.closed = threading.Event()
        self.reset()

    def reset(self):
        self.answers = []

    @property
    def fetched(self):
        """The path and the bytes sent so far, of each GET that the server answered with an object."""
        return [(answer.path, answer.sent) for answer in self.answers if answer.is_object]

    @property
    def bytes(self):
        return sum(answer.sent for answer in self.answers)

    def server_close(self):
        self.closed.set()
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def handle(self):
        with closing(HTTPConnection(self.server.target)) as self.upstream, suppress(OSError, HTTPException):
            super().handle()

    def relay(self):
        proxy, path, body = self.server, unquote(urlsplit(self.path).path), self.request_body()
        fault = proxy.fault and proxy.fault(self.command, path)
        time.sleep(proxy.delay)
        if fault == "reset" or proxy.closed.is_set():
            raise ConnectionError
        if fault in _ERRORS:
            text = f"<Error><Code>{_ERRORS[fault]}</Code><Message>Try again.</Message></Error>".encode()
            self.begin(path, int(fault), [("Content-Type", "application/xml")], len(text))
            return self.send(b"" if self.command == "HEAD" else text)

        # The server hangs up on an idle connection, which is no fault that anyone asked for.
        if self.upstream.sock and _has_left(self.upstream.sock, 0):
            self.upstream.close()
        # The headers go on as they came, Host included, since the signature covers them.
        self.upstream.putrequest(self.command, self.path, skip_host=True, skip_accept_encoding=True)
        for name, value in self.headers.items():
            self.upstream.putheader(name, value)
        self.upstream.endheaders(body)
        with self.upstream.getresponse() as reply:
            # A fault needs the body's middle, and a listing comes with no length.
            whole = reply.read() if fault or reply.length is None else None
            self.begin(path, reply.status, reply.getheaders(), reply.length if whole is None else len(whole))
            if whole is not None:
                return self.send_whole(whole, fault)
            while piece := reply.read(_PIECE):
                self.send(piece)
            if reply.length:
                raise ConnectionError

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def request_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            length = int(self.headers.get("Content-Length", 0))
            if len(body := self.rfile.read(length)) < length:
                raise ConnectionError
            return body
        body, size = b"", None
        while size != 0:
            line = self.rfile.readline()
            size = int(line.partition(b";")[0] or b"0", 16)
            body += line + self.rfile.read(size + 2)
        return body

    def begin(self, path, status, headers, length):
        is_object = self.command == "GET" and status in (200, 206) and "/" in path.strip("/")
        self.answer = _Answer(path, is_object)
        self.server.answers.append(self.answer)
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        if all(name.lower() != "content-length" for name, _ in headers):
            self.send_header("Content-Length", length)
        self.end_headers()

    def send(self, data):
        # Counted first, so that a client that has its answer finds it in the counts.
        self.answer.sent += len(data)
        self.wfile.write(data)

    def send_whole(self, body, fault):
        half = len(body) // 2
        if not fault or not body:
            return self.send(body)
        if fault == "flip":
            return self.send(body[:half] + bytes([body[half] ^ 0xFF]) + body[half + 1 :])
        self.send(body[:half])
        while fault == "stall" and not (self.server.closed.is_set() or _has_left(self.connection, 0.05)):
            pass
        raise ConnectionError


def _has_left(connection, seconds):
    """The other end has nothing to say at this point, so any event is its leaving."""
    poller = select.poll()
    poller.register(connection, select.POLLIN)
    return bool(poller.poll(1000 * seconds))
