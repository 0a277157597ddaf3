"""An HTTP server on loopback that answers each request as a script says."""

import http.server
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field


@dataclass
class Answer:
    body: object = ""  # Text, or an iterable of texts.
    status: int = 200
    headers: dict = field(default_factory=dict)
    stays_open: bool = False


class EventServer:
    """After its last answer it keeps connections open and silent."""

    def __init__(self, answers, tls=None):
        self.answers = iter(answers)
        self.requests = []
        self.closed = threading.Event()
        outer = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                outer.requests.append((time.monotonic(), self.headers))
                answer = next(outer.answers, Answer(stays_open=True))
                self.send_response(answer.status)
                for name, value in answer.headers.items():
                    self.send_header(name, value)
                self.end_headers()
                with suppress(OSError):
                    for part in [answer.body] if isinstance(answer.body, str) else answer.body:
                        self.wfile.write(part.encode())
                if answer.stays_open:
                    outer.closed.wait()

            def do_CONNECT(self):
                self.do_GET()

            def log_message(self, *_):
                pass

        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server.server_port}/stream"
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def header(self, name):
        return [headers[name] for _, headers in self.requests]

    def close(self):
        self.closed.set()
        self.server.shutdown()
        self.server.server_close()
