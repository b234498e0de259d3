"""A package index on 127.0.0.1, projects that use it, and installers that have no gpatch."""

import hashlib
import io
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.installs import Environment, record_hash
from support.project import git, gpatch, write

PLATFORM = re.sub(r"[-.]", "_", sysconfig.get_platform())
HERE = f"py3-none-{PLATFORM}"
BUGGY = 'def answer():\n    return "buggy"\n'

# A source distribution's own backend, so that the index needs no setuptools.
_BACKEND = """\
import json, pathlib, zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(f"{wheel_directory}/STEM-py3-none-any.whl", "w") as wheel:
        for file in pathlib.Path("src").rglob("*.py"):
            wheel.write(file, file.relative_to("src"))
        wheel.write("PKG-INFO", "STEM.dist-info/METADATA")
        tag = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
        wheel.writestr("STEM.dist-info/WHEEL", tag)
        wheel.writestr("STEM.dist-info/RECORD", "")
    return "STEM-py3-none-any.whl"
"""
_BUILD_SYSTEM = '[build-system]\nrequires = []\nbuild-backend = "own"\nbackend-path = ["."]\n'


class _Quiet(SimpleHTTPRequestHandler):
    def do_GET(self):
        index = self.server.index
        index.requests.append(self.path)
        if index.status:
            self.send_error(index.status)
        else:
            super().do_GET()

    def log_message(self, *arguments):
        pass


class Index:
    """With `config` as its config.toml, gpatch reads the files directly, which is quicker."""

    def __init__(self, directory, tls=None):
        self.directory = directory
        self.requests = []
        self.status = None  # an error with which to answer every request
        self.config = directory / "config.toml"
        directory.mkdir()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=directory))
        self._server.index = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        if sys.version_info < (3, 11):
            import tomli

            sources = Path(tomli.__file__).parent.glob("*.py")
            self.wheel("tomli", "2.0", {f"tomli/{f.name}": f.read_text() for f in sources})

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def wheel(self, name, version, files, tag="py3-none-any", metadata=""):
        """Files that start with #! are executable."""
        stem = f"{name.replace('-', '_')}-{version}"
        files = files | {
            f"{stem}.dist-info/METADATA": _metadata(name, version) + metadata,
            f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        }
        rows = [f"{p},{record_hash(t.encode())},{len(t.encode())}\n" for p, t in files.items()]
        files[f"{stem}.dist-info/RECORD"] = "".join(rows) + f"{stem}.dist-info/RECORD,,\n"
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w") as archive:
            for path, text in files.items():
                info = zipfile.ZipInfo(path)
                info.external_attr = (0o100755 if text.startswith("#!") else 0o100644) << 16
                archive.writestr(info, text, zipfile.ZIP_DEFLATED)
        return self._publish(name, f"{stem}-{tag}.whl", stream.getvalue())

    def sdist(self, name, version, files, build_runs=None, records_settings=None):
        """With the code `build_runs`, its backend comes from the index, and runs that first."""
        stem = f"{name.replace('-', '_')}-{version}"
        files = {f"src/{path}": text for path, text in files.items()} | {
            "PKG-INFO": _metadata(name, version),
            "pyproject.toml": _BUILD_SYSTEM,
            "own.py": _BACKEND.replace("STEM", stem),
        }
        if records_settings:
            record = f"json.dump(config_settings, open({str(records_settings)!r}, 'w'))"
            files["own.py"] = files["own.py"].replace("None):\n", f"None):\n    {record}\n")
        if build_runs:
            self.wheel("own", "1", {"own.py": f"{build_runs}\n{files.pop('own.py')}"})
            files["pyproject.toml"] = '[build-system]\nrequires = ["own"]\nbuild-backend = "own"\n'
        stream = io.BytesIO()
        with tarfile.open(fileobj=stream, mode="w:gz") as tar:
            for path, text in files.items():
                info = tarfile.TarInfo(f"{stem}/{path}")
                info.size, info.mtime = len(text.encode()), 1_700_000_000
                tar.addfile(info, io.BytesIO(text.encode()))
        return self._publish(name, f"{stem}.tar.gz", stream.getvalue())

    def _publish(self, name, file_name, data):
        name = name.lower()
        write(self.directory / name, {file_name: data})
        files = sorted((self.directory / name).glob("*-*"))
        digests = {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
        links = [f'<a href="{each}#sha256={digests[each]}">{each}</a>' for each in digests]
        write(self.directory / name, {"index.html": "<!DOCTYPE html>\n" + "\n".join(links)})
        directories = [each for each in self.directory.iterdir() if each.is_dir()]
        sources = "".join(f'{each.name} = "{each.name}"\n' for each in directories)
        self.config.write_text(f"[sources]\n{sources}")
        return self.directory / name / file_name


def _metadata(name, version):
    return f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"


def program(name):
    """uv and Poetry come with the dev extra."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    found = shutil.which(name, path=path)
    assert found, f"{name} is not installed"
    return found


class App:
    """A Python project in git."""

    def __init__(self, root, files=None):
        self.root = root
        if files:
            write(root, files | {".gitignore": ".venv/\n"})
            git(root, "init", "-q")

    def run(self, *arguments, code=0):
        return gpatch(*arguments, cwd=self.root, code=code)

    def fix(self, package, path, *flags, edit=("buggy", "fixed")):
        started = self.run("patch", package, "--json", *flags).json
        write(started["work_tree"], {path: edit})
        self.run("refresh")
        return started

    def clone(self):
        """Commit everything, and give a fresh clone with an empty environment."""
        git(self.root, "add", "-A")
        git(self.root, "commit", "-qm", "Patch", "--allow-empty")
        clone = App(self.root.with_name(f"clone of {self.root.name}"))
        shutil.rmtree(clone.root, ignore_errors=True)
        git(self.root, "clone", "-q", self.root, clone.root)
        clone.environment = Environment(clone.root / ".venv")
        return clone

    def tool(self, name, *arguments, succeeds=True):
        """Run an installer with neither gpatch nor git to be found. Gives all that it printed."""
        env = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "GPATCH"))}
        env["PWD"] = str(self.root)  # as a shell has it
        venv = self.root / ".venv"
        if venv.exists():
            env |= {"PATH": str(venv / "bin"), "VIRTUAL_ENV": str(venv)}
        command = [program(name)]
        if name == "pip":
            command = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
        done = subprocess.run(
            [*command, *arguments], cwd=self.root, env=env, capture_output=True, text=True
        )
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
        return " ".join((done.stdout + done.stderr).split())  # uv wraps long lines

    def answer(self, module):
        return self.environment.evaluate(module, "answer()", "-B")

    def version(self, package):
        return self.environment.evaluate("importlib.metadata", f"version({package!r})")

    def read(self, path):
        return (self.root / path).read_bytes().decode()
