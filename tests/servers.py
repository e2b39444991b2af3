"""Servers on loopback: a package index, a webhook's receiver, and a relay to the Docker engine."""

import contextlib
import hashlib
import http.server
import io
import json
import socket
import socketserver
import threading
import zipfile


class _Serving:
    def __enter__(self):
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """The tests kill their clients."""


class _Http(_Serving, http.server.ThreadingHTTPServer):
    def __init__(self):
        server = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def reply(self, status, body=b"", kind="application/octet-stream", length=None):
                self.send_response(status)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(length or len(body)))
                self.send_header("Retry-After", "0")
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else body)

            def do_GET(self):
                server.answer(self)

            do_HEAD = do_POST = do_GET

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"


class Webhook(_Http):
    def __init__(self):
        super().__init__()
        self.texts, self.status = [], 200

    def answer(self, request):
        body = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        if self.status == 200:
            self.texts.append(body["text"])
        request.reply(self.status)


class PackageIndex(_Http):
    """It has one package, labkit. `page_fault` is a status or "stall"; `file_fault` is "stall", "cut" or "alter"."""

    def __init__(self):
        super().__init__()
        self.wheels, self.page_fault, self.file_fault, self.stalled = {}, None, None, threading.Event()

    def publish(self, version, code=""):
        stream, info = io.BytesIO(), f"labkit-{version}.dist-info"
        files = {
            "labkit.py": code,
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: labkit\nVersion: {version}\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in (*files, f"{info}/RECORD"))
        with zipfile.ZipFile(stream, "w") as wheel:
            for name, text in files.items():
                wheel.writestr(zipfile.ZipInfo(name), text)
        self.wheels[f"labkit-{version}-py3-none-any.whl"] = stream.getvalue()

    def answer(self, request):
        if request.path == "/simple/labkit/":
            if self.page_fault == "stall":
                return self.closed.wait()
            files = [
                {"filename": name, "url": f"/files/{name}", "size": len(data), "upload-time": "2019-01-01T00:00:00Z"}
                | {"hashes": {"sha256": hashlib.sha256(data).hexdigest()}}
                for name, data in self.wheels.items()
            ]
            page = json.dumps({"meta": {"api-version": "1.1"}, "name": "labkit", "files": files}).encode()
            return request.reply(self.page_fault or 200, page, "application/vnd.pypi.simple.v1+json")
        if not (data := self.wheels.get(request.path.removeprefix("/files/"))):
            return request.reply(404)
        fault = self.file_fault if request.headers["User-Agent"].startswith("tfmatrix") else None  # uv only reads it
        request.reply(200, {None: data, "alter": data[::-1]}.get(fault, data[:100]), length=len(data))
        if fault == "stall":
            self.stalled.set()
            self.closed.wait()


class Relay(_Serving, socketserver.ThreadingUnixStreamServer):
    """Passes bytes to and from the engine's socket, while `open` is set."""

    daemon_threads = True

    def __init__(self, path, engine):
        self.open = gate = threading.Event()
        gate.set()

        def copy(source, target):
            with contextlib.suppress(OSError):
                while data := source.recv(65536):
                    gate.wait()
                    target.sendall(data)
                gate.wait()
                target.shutdown(socket.SHUT_WR)

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                with socket.socket(socket.AF_UNIX) as upstream:
                    upstream.connect(engine)
                    threading.Thread(target=copy, args=(self.request, upstream), daemon=True).start()
                    copy(upstream, self.request)

        super().__init__(str(path), Handler)
