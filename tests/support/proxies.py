"""What may stand between a client and a loopback server: proxies, TLS, a slow or dead link."""

import base64
import select
import socket
import socketserver
import ssl
import subprocess
import time
from contextlib import suppress

from support.environment import need_program
from support.http import InBackground


class Relay(InBackground, socketserver.ThreadingTCPServer):
    """Passes every connection on to 127.0.0.1:`target`, whichever host the client asked for.

    `kind` is "http" or "socks5" for a proxy, and `tls` a context to serve with. `tamper(data, upward)` sees
    each piece first, and may sleep.
    """

    daemon_threads = True

    def __init__(self, target, kind=None, tls=None, login=None, tamper=None):
        super().__init__(("127.0.0.1", 0), _Passage)
        self.target, self.kind, self.tls, self.login, self.tamper = target, kind, tls, login, tamper
        self.port = self.server_address[1]
        self.place = f"127.0.0.1:{self.port}"
        self.served = 0


class _Passage(socketserver.BaseRequestHandler):
    def handle(self):
        relay = self.server
        with suppress(OSError):
            client = relay.tls.wrap_socket(self.request, server_side=True) if relay.tls else self.request
            with client, socket.create_connection(("127.0.0.1", relay.target)) as target:
                if relay.kind:
                    target.sendall(
                        {"http": _greet_http, "socks5": _greet_socks}[relay.kind](client, relay.login)
                    )
                relay.served += 1
                while True:
                    for end in select.select([client, target], [], [])[0]:
                        if not (data := end.recv(1 << 16)):
                            return
                        if relay.tamper:
                            relay.tamper(data, end is client)
                        (target if end is client else client).sendall(data)


def _greet_http(client, login):
    head = client.recv(1 << 16)
    if login and base64.b64encode(":".join(login).encode()) not in head:
        client.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
        raise ConnectionError
    if not head.startswith(b"CONNECT"):
        return head
    client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
    return b""


def _greet_socks(client, login):
    if client.recv(512)[:1] != b"\5":
        raise ConnectionError
    client.sendall(b"\5\2" if login else b"\5\0")
    if login:
        right = client.recv(512)[1:] == b"".join(bytes([len(each)]) + each.encode() for each in login)
        client.sendall(b"\1\0" if right else b"\1\1")
        if not right:
            raise ConnectionError
    client.recv(512)
    client.sendall(b"\5\0\0\1" + bytes(6))
    return b""


def paced(bytes_per_second):
    return lambda data, upward: time.sleep(upward * len(data) / bytes_per_second)


class Authority:
    """A certificate authority in `file` and in `folder`, and a server's `context` for this machine."""

    def __init__(self, folder):
        def openssl(*words):
            subprocess.run([need_program("openssl"), *words], cwd=folder, check=True, capture_output=True)

        self.folder, self.file = folder / "trusted", folder / "trusted" / "ca.pem"
        self.folder.mkdir()
        new = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        openssl(*new, "-subj", "/CN=Authority of the tests", "-keyout", "ca.key", "-out", self.file)
        openssl(
            *[*new, "-subj", "/CN=localhost", "-keyout", "server.key", "-out", "server.pem"],
            *["-CA", self.file, "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"],
            *["-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"],
        )
        openssl("rehash", self.folder)
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(folder / "server.pem", folder / "server.key")
