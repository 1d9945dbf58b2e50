"""A stand-in for an identity provider. Kafka's built-in validator takes its unsigned tokens."""

import json
import threading
import time
from base64 import b64encode, urlsafe_b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer


def unsigned_token(seconds):
    parts = {"alg": "none"}, {"sub": "dq", "exp": time.time() + seconds}
    return "".join(
        urlsafe_b64encode(json.dumps(p).encode()).decode().rstrip("=") + "." for p in parts
    )


class FakeProvider(HTTPServer):
    def __init__(self, login):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/token"
        self.login = f"Basic {b64encode(login.encode()).decode()}"
        self.lifetime, self.failure = 600, None
        self.requests = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        server.requests.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
        status = server.failure or (200 if self.headers["Authorization"] == server.login else 401)
        self.send_response(status)
        self.end_headers()
        grant = {"access_token": unsigned_token(server.lifetime), "expires_in": server.lifetime}
        self.wfile.write(json.dumps(grant if status == 200 else {"error": "no"}).encode())

    def log_message(self, *_):
        pass
