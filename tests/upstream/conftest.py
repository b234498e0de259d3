import base64
import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture(autouse=True)
def pip_asks_no_index(monkeypatch):
    for name in list(os.environ):
        if name.startswith("PIP_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_RETRIES", "0")


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        if server.login and self.headers["Authorization"] != basic(server.login):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="tests"')
            self.end_headers()
        else:
            super().do_GET()

    def copyfile(self, source, output):
        data = source.read()
        if self.server.faults and self.path.endswith((".whl", ".gz")):
            data = self.server.faults.pop(0)(data)
        output.write(data)

    def log_message(self, *args):
        pass


def basic(login):
    return "Basic " + base64.b64encode(login.encode()).decode()


@pytest.fixture
def server(tmp_path):
    """Serves `.directory` at `.url`. Each of `.faults` spoils one download."""
    directory = tmp_path / "served"
    directory.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=directory)) as server:
        server.directory, server.url = directory, f"http://127.0.0.1:{server.server_port}"
        server.requests, server.faults, server.login = [], [], None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
