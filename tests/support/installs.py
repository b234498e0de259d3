"""Virtual environments, and wheels made by hand for the real pip and uv to install offline."""

import base64
import csv
import hashlib
import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

from support.project import PACKAGE, write

SOURCES = {path: text for path, text in PACKAGE.items() if path.startswith("pkg/")}


def record_hash(data):
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")


def metadata(name, version):
    text = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    return {f"{name}-{version}.dist-info/METADATA": text}


def wheel(directory, files=SOURCES, name="lib", version="1"):
    info = f"{name}-{version}.dist-info"
    files = files | metadata(name, version)
    files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    rows = [f"{p},{record_hash(text.encode())},{len(text.encode())}\n" for p, text in files.items()]
    files[f"{info}/RECORD"] = "".join(rows) + f"{info}/RECORD,,\n"
    path = directory / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for member, text in files.items():
            archive.writestr(member, text)
    return path


class Environment:
    """A virtual environment with nothing in it, not even pip."""

    def __init__(self, directory, python=None):
        if python:
            subprocess.run([python, "-m", "venv", "--without-pip", directory], check=True)
        else:
            venv.create(directory, symlinks=True)
        self.directory = directory
        self.python = directory / "bin" / "python"
        [self.site] = directory.glob("lib/*/site-packages")
        self.uv_cache = directory.with_name("uv-cache")
        self.flags = ("--installed", "--python", self.python)

    def put(self, files=SOURCES, name="lib", version="1"):
        """Files and a version with no installer, which is quicker where it makes no difference."""
        write(self.site, files | metadata(name, version))
        return self

    def install(self, tool, *arguments):
        linking = ["--link-mode=hardlink"] * (tool == "uv")
        offline = "--no-index", "--no-deps", "--no-build-isolation"
        # The build backends come from the environment that runs the tests.
        backends = {"PYTHONPATH": sysconfig.get_path("purelib")} if "-e" in arguments else {}
        self._tool(tool, "install", *offline, *linking, *arguments, env=backends)

    def uninstall(self, tool, name="lib"):
        self._tool(tool, "uninstall", *["-y"] * (tool == "pip"), name, env={})

    def _tool(self, tool, *arguments, env):
        if tool == "pip":
            command = ["pip", "--disable-pip-version-check", "--python", self.python, *arguments]
        else:
            command = ["uv", "pip", *arguments, "--python", self.python, "--offline"]
            command += ["--no-config", "--cache-dir", self.uv_cache]
        command = [sys.executable, "-m", *map(str, command)]
        done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def evaluate(self, module, expression, *flags, **env):
        """What a fresh interpreter makes of an expression, in a module."""
        code = f"import {module} as m; print(eval({expression!r}, vars(m)))"
        command = [self.python, *flags, "-c", code]
        return subprocess.check_output(command, env=env, cwd=self.directory, text=True).strip()

    def recorded(self, name="lib"):
        """The paths in RECORD, once each hash and size in it is found true."""
        [record] = self.site.glob(f"{name}-*.dist-info/RECORD")
        rows = list(csv.reader(record.read_text().splitlines()))
        for path, digest, size in rows:
            if digest:
                data = Path(self.site, path).read_bytes()
                assert (digest, int(size)) == (record_hash(data), len(data)), path
        return {path for path, _, _ in rows}
