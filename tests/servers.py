"""Servers on loopback: package indexes, a webhook's receiver, and a relay to the Docker engine."""

import base64
import contextlib
import hashlib
import http.server
import io
import json
import socket
import socketserver
import threading
import zipfile
from dataclasses import dataclass

POLL_SECONDS = 0.01
"""Shutting a server down takes up to this long."""


class _Serving:
    """Serves on a thread of its own for the length of a `with` block."""

    def __enter__(self):
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(POLL_SECONDS,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """The tests kill their clients, so a broken connection is no news."""


class _Request(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.answer(self)

    do_HEAD = do_POST = do_GET

    def reply(self, status, body=b"", content_type="application/octet-stream", length=None):
        """A `length` above the body's makes a reply that is cut short."""
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(length or len(body)))
        self.send_header("Retry-After", "0")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class _Http(_Serving, http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Request)
        self.url = f"http://127.0.0.1:{self.server_port}"


class Webhook(_Http):
    """It answers with `status`, and keeps the texts that it accepted."""

    def __init__(self):
        super().__init__()
        self.texts = []
        self.status = 200

    def answer(self, request):
        length = int(request.headers["Content-Length"])
        message = json.loads(request.rfile.read(length))
        if self.status == 200:
            self.texts.append(message["text"])
        request.reply(self.status)


def make_wheel(name, version, code="", requires=()):
    """The file name and the content of a wheel with one module. The same arguments give the same bytes."""
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    for line in requires:
        metadata += f"Requires-Dist: {line}\n"
    files = {
        f"{module}.py": code,
        f"{info}/METADATA": metadata,
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = f"{info}/RECORD"
    files[record] = "".join(f"{path},,\n" for path in (*files, record))
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as wheel:
        for path, text in files.items():
            wheel.writestr(zipfile.ZipInfo(path), text)
    return f"{module}-{version}-py3-none-any.whl", stream.getvalue()


@dataclass(frozen=True)
class Upload:
    project: str
    filename: str
    content: bytes
    day: str

    @property
    def sha256(self):
        return hashlib.sha256(self.content).hexdigest()

    @property
    def entry(self):
        return {
            "filename": self.filename,
            "url": f"/files/{self.filename}",
            "size": len(self.content),
            "upload-time": f"{self.day}T00:00:00Z",
            "hashes": {"sha256": self.sha256},
        }


class PackageIndex(_Http):
    """An index with JSON pages. `page_fault` is a status or "stall"; `file_fault` is "stall", "cut" or "alter"."""

    def __init__(self):
        super().__init__()
        self.projects = {"labkit"}
        self.uploads = {}
        self.page_fault = None
        self.is_down = False
        self.file_fault = None
        self.stalled = threading.Event()

    def publish(self, version, code="", name="labkit", requires=(), day="2019-01-01"):
        filename, content = make_wheel(name, version, code, requires)
        self.projects.add(name)
        self.uploads[filename] = Upload(name, filename, content, day)
        return self.uploads[filename]

    def answer(self, request):
        project = request.path.removeprefix("/simple/").removesuffix("/")
        filename = request.path.removeprefix("/files/")
        if self.is_down:
            request.reply(503)
        elif project in self.projects:
            self._send_page(request, project)
        elif filename in self.uploads:
            self._send_file(request, self.uploads[filename].content)
        else:
            request.reply(404)

    def _send_page(self, request, project):
        if self.page_fault == "stall":
            self.closed.wait()
            return
        entries = [upload.entry for upload in self.uploads.values() if upload.project == project]
        page = {"meta": {"api-version": "1.1"}, "name": project, "files": entries}
        request.reply(self.page_fault or 200, json.dumps(page).encode(), "application/vnd.pypi.simple.v1+json")

    def _send_file(self, request, content):
        # uv only reads a wheel's metadata, so the faults are for tfmatrix's own download.
        is_download = request.headers["User-Agent"].startswith("tfmatrix")
        fault = self.file_fault
        if not (is_download and fault):
            request.reply(200, content)
        elif fault == "alter":
            request.reply(200, content[::-1])
        else:
            request.reply(200, content[:100], length=len(content))
            if fault == "stall":
                self.stalled.set()
                self.closed.wait()


class Mirror(_Http):
    """An index behind a password, with HTML pages. `answers` has the status and body for each request of a file."""

    PASSWORD = "hunter2"

    def __init__(self):
        super().__init__()
        self.pages = {}
        self.answers = []
        self.index_url = f"http://me:{self.PASSWORD}@127.0.0.1:{self.server_port}/simple"

    def answer(self, request):
        token = base64.b64encode(f"me:{self.PASSWORD}".encode()).decode()
        project = request.path.removeprefix("/simple/").removesuffix("/")
        if request.headers["Authorization"] != f"Basic {token}":
            request.reply(401)
        elif project in self.pages:
            request.reply(200, self.pages[project].encode(), "text/html")
        elif request.path.startswith("/files/"):
            status, body = self.answers.pop(0)
            request.reply(status, body)
        else:
            request.reply(404)


class _Relayed(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.socket(socket.AF_UNIX) as upstream:
            upstream.connect(self.server.engine)
            threading.Thread(target=self._copy, args=(self.request, upstream), daemon=True).start()
            self._copy(upstream, self.request)

    def _copy(self, source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                self.server.open.wait()
                target.sendall(data)
            self.server.open.wait()
            target.shutdown(socket.SHUT_WR)


class Relay(_Serving, socketserver.ThreadingUnixStreamServer):
    """Passes bytes to and from the engine's socket, while `open` is set."""

    daemon_threads = True

    def __init__(self, path, engine):
        self.engine = engine
        self.open = threading.Event()
        self.open.set()
        super().__init__(str(path), _Relayed)
