"""A stand-in for the calls of Schema Registry's HTTP API that stream-dq makes."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit


class FakeRegistry(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.logins = {}, []
        self.contexts = {}
        """Pages by subject and path, for subjects outside the default context."""
        self.deleted = set()
        self.failure = None
        self.is_throttled = lambda: False
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def add(self, schema, kind=None, subject=None, references=()):
        """Register a schema, and give the five bytes that frame its messages."""
        number = len(self.pages) + 1
        page = {"schema": json.dumps(schema)} | ({"schemaType": kind} if kind else {})
        page["references"] = [{"name": s, "subject": s, "version": 1} for s in references]
        self.pages[f"/subjects/{subject}/versions/1" if subject else f"/schemas/ids/{number}"] = (
            page
        )
        return b"\0" + number.to_bytes(4)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.logins.append(self.headers["Authorization"])
        url = urlsplit(self.path)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        page = self.server.pages.get(url.path)
        page = self.server.contexts.get((query.get("subject"), url.path), page)
        if url.path in self.server.deleted and query.get("deleted") != "true":
            page = None
        code = 40403 if self.path.startswith(("/schemas/", "/subjects/")) else 404
        if self.server.is_throttled():
            self.send_response(code := 429)
            self.send_header("Retry-After", "30")
        else:
            self.send_response(self.server.failure or (200 if page else 404))
        self.end_headers()
        self.wfile.write(json.dumps(page or {"error_code": code}).encode())

    def log_message(self, *_):
        pass
