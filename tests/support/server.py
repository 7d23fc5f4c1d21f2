"""A real HTTP server on loopback, whose answers each test chooses."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    target: str
    path: str
    query: dict
    headers: dict

    @property
    def numbers(self):
        """The last three parts of the path, as in /z/x/y.png."""
        return [int(part.partition(".")[0]) for part in self.path.split("/")[-3:]]


@dataclass
class Reply:
    """`sent` cuts the body short, and a status of 0 drops the connection."""

    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    sent: int | None = None


def overpass_reply(ways):
    """Each way is its places, in longitude and latitude, and its tags."""
    ids = {tuple(place): 0 for places, _ in ways for place in places}
    ids = {place: number for number, place in enumerate(ids, 1)}
    elements = [{"type": "node", "id": at, "lon": x, "lat": y} for (x, y), at in ids.items()]
    elements += [
        {"type": "way", "id": at, "nodes": [ids[tuple(place)] for place in places], "tags": tags}
        for at, (places, tags) in enumerate(ways, 1)
    ]
    body = json.dumps({"elements": elements}).encode()
    return Reply(body, headers={"Content-Type": "application/json"})


class Server:
    """`answer` takes a Request, and gives a Reply, a body, or None for 404."""

    def __init__(self, tls=None):
        self.answer, self.requests = lambda request: None, []
        self.busy = self.most_busy = 0
        self.stopping, self._lock = threading.Event(), threading.Lock()
        self._server = _Listener(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.stopping.set()
        self._server.shutdown()
        self._server.server_close()

    def reply_to(self, request):
        with self._lock:
            self.requests.append(request)
            self.busy += 1
            self.most_busy = max(self.most_busy, self.busy)
        try:
            reply = self.answer(request)
        finally:
            with self._lock:
                self.busy -= 1
        return reply if isinstance(reply, Reply) else Reply(reply or b"", 200 if reply else 404)


class _Listener(ThreadingHTTPServer):
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        parts = urlsplit(self.path)
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        query = {name.lower(): value for name, value in parse_qsl(parts.query or form, True)}
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.owner.reply_to(Request(self.path, parts.path, query, headers))
        self.close_connection = not reply.status or reply.sent is not None
        if reply.status:
            self.send_response(reply.status)
            for name, value in ({"Content-Length": len(reply.body)} | reply.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(reply.body[: reply.sent])

    do_POST = do_GET

    def log_message(self, *words):
        pass
