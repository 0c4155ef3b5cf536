"""An object store in memory, on loopback. It speaks just enough of the S3, Google and Azure protocols.

It checks no signature: `seen` has the headers of each request, for a test to judge.
"""

import re
from datetime import UTC, datetime
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

from support.http import InBackground


class MockStore(InBackground, ThreadingHTTPServer):
    """Its one bucket is `caches`. `services` answer for other paths: from the body to a status and a text."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.place = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.place}"
        self.objects, self.services, self.seen = {}, {}, []


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def answer(self):
        url, objects = urlsplit(self.path), self.server.objects
        query, body = dict(parse_qsl(url.query)), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if service := self.server.services.get(url.path):
            return self.reply(*service(body.decode()))
        self.server.seen.append(self.headers)
        bucket, _, key = unquote(url.path[1:]).partition("/")
        if bucket != "caches":
            code = "ContainerNotFound" if "x-ms-version" in self.headers else "NoSuchBucket"
            return self.reply(404, f"<Error><Code>{code}</Code></Error>")
        if query.get("comp") == "batch":
            return self.delete_batch(body.decode())
        if not key:
            return self.reply(200, self.listing(query))
        if self.command == "PUT":
            objects[key] = body, datetime.now(UTC).replace(microsecond=0)
            return self.reply(200)
        if key not in objects:
            return self.reply(404)
        if self.command == "DELETE":
            del objects[key]
            return self.reply(200)
        self.reply(200, objects[key][0], {"Last-Modified": format_datetime(objects[key][1], usegmt=True)})

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

    def reply(self, status, body="", headers=None):
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {"Content-Length": len(body), "ETag": '"0"', **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def listing(self, query):
        azure, start, parts = "restype" in query, query.get("prefix", ""), []
        found = {key: stored for key, stored in self.server.objects.copy().items() if key.startswith(start)}
        deeper = [key for key in found if "delimiter" in query and "/" in key[len(start) :]]
        for folder in sorted({escape(key[: key.index("/", len(start)) + 1]) for key in deeper}):
            tags = ["BlobPrefix", "Name"] if azure else ["CommonPrefixes", "Prefix"]
            parts.append(_xml(**{tags[0]: _xml(**{tags[1]: folder})}))
        for key in sorted(found.keys() - deeper):
            size, time = len(found[key][0]), found[key][1]
            facts = {
                "Last-Modified": format_datetime(time, True),
                "Content-Length": size,
                "Content-Type": "a/b",
            }
            parts.append(
                _xml(Blob=_xml(Name=escape(key), Properties=_xml(**facts)))
                if azure
                else _xml(Contents=_xml(Key=escape(key), Size=size, LastModified=time.isoformat()))
            )
        text = "".join(parts)
        return _xml(EnumerationResults=_xml(Blobs=text)) if azure else _xml(ListBucketResult=text)

    def delete_batch(self, body):
        parts = []
        for number, key in enumerate(re.findall(r"DELETE /caches/(\S+) HTTP", body)):
            status = "202 Accepted" if self.server.objects.pop(unquote(key), None) else "404 Not Found"
            head = f"--b\r\nContent-Type: application/http\r\nContent-ID: {number}\r\n\r\n"
            parts.append(f"{head}HTTP/1.1 {status}\r\nContent-Length: 0\r\n\r\n\r\n")
        self.reply(202, "".join(parts) + "--b--\r\n", {"Content-Type": "multipart/mixed; boundary=b"})


def _xml(**elements):
    return "".join(f"<{tag}>{text}</{tag}>" for tag, text in elements.items())
