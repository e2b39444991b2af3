"""The index and downloads, against a server on loopback."""

import hashlib
import http.server
import threading

import pytest

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.lock import Archive
from tfmatrix.runtime.context import Context
from tfmatrix.sources.downloads import Downloads, public_address
from tfmatrix.sources.index import Index

WHEEL = "tensorflow-2.15.0-cp311-cp311-manylinux_2_17_x86_64.whl"
CONTENT = b"a wheel" * 1000
SHA256 = hashlib.sha256(CONTENT).hexdigest()
ARCHIVE = Archive("tensorflow", "2.15.0", WHEEL, public_address("tensorflow", WHEEL, ""), SHA256)


@pytest.fixture
def mirror(monkeypatch):
    """An HTML-only index with no upload times, behind a password. `answers` is what it gives for the wheel, in turn."""
    answers = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = 404, b""
            if not self.headers["Authorization"]:
                status = 401
            elif self.path == "/simple/tensorflow/":
                status, body = 200, f'<a href="/files/{WHEEL}#sha256={SHA256}">{WHEEL}</a>'.encode()
            elif self.path.startswith("/files/"):
                status, body = answers.pop(0)
            self.send_response(status)
            self.send_header("Retry-After", "0")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://me:hunter2@127.0.0.1:{server.server_port}/simple")
    yield answers
    server.shutdown()


def test_a_download_outlasts_a_busy_server_and_a_truncated_file(tmp_path, mirror):
    mirror += [(429, b""), (500, b""), (200, CONTENT[:100]), (200, CONTENT)]
    downloads = Downloads(Index(Context(tmp_path)))
    downloads.fetch([ARCHIVE], "it")
    assert downloads.path(ARCHIVE).read_bytes() == CONTENT

    downloads.path(ARCHIVE).write_bytes(b"damaged in the cache")
    mirror.append((200, CONTENT))
    downloads.fetch([ARCHIVE], "it")
    assert downloads.path(ARCHIVE).read_bytes() == CONTENT
    assert not any(b"hunter2" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_an_altered_file_is_never_kept(tmp_path, mirror):
    mirror += [(200, b"altered")] * 4
    downloads = Downloads(Index(Context(tmp_path)))
    with pytest.raises(CellError, match="locked hash"):
        downloads.fetch([ARCHIVE], "it")
    assert list(downloads.path(ARCHIVE).parent.iterdir()) == []


def test_an_index_without_upload_times_names_the_way_out(here, mirror):
    env = {"TFMATRIX_CACHE": str(here.path / "cache")}
    ran = here.tfmatrix("plan", "fit_hang", env=env)
    assert (ran.code, "--as-of today" in ran.err) == (2, True)
    assert (
        here.tfmatrix("plan", "fit_hang", "--as-of", "today", "--json", env=env).cells[0]["axes"]["tensorflow"]
        == "2.15.0"
    )


def test_a_mirrors_address_becomes_the_public_one():
    path = f"ab/cd/{'0' * 60}/six-1.0.tar.gz"
    found = public_address("six", "six-1.0.tar.gz", f"https://me:pw@mirror.example/pypi/packages/{path}?token=1")
    assert found == f"https://files.pythonhosted.org/packages/{path}"
