"""Time the install of a patched dependency, a refresh of its wheel, and repacking a large one."""

from __future__ import annotations

import os
import random
import sys
import zipfile
from pathlib import Path

from timing import Command, Contender, compare, report, run

_MOST_EXTRA_SECONDS = 2
_MOST_MEGABYTES = 150
_MOST_REFRESH_SECONDS = 5
_DJANGO = "5.2"
_MARK = "# patched\n"
_PROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.10"\n'
_PROJECT += 'dependencies = ["idna==3.7"]\n'
_PROJECTS = {
    "uv": {"pyproject.toml": _PROJECT},
    "pip": {"requirements.txt": "idna==3.7\n"},
    "poetry": {"pyproject.toml": f"{_PROJECT}\n[tool.poetry]\npackage-mode = false\n"},
}
_BUILD = "import sys, gpatch_backend_large as hooks; hooks.build_wheel(sys.argv[1])"


def time_wheels(gpatch: Path, directory: Path, rounds: int) -> None:
    """Print the comparisons. `gpatch` is the installed program, and `directory` is for scratch."""
    _time_installs(gpatch, directory / "installs", rounds)
    _time_refresh(gpatch, directory / "refresh", rounds)
    _time_repacking(gpatch, directory / "repacking", rounds)


def _time_installs(gpatch: Path, directory: Path, rounds: int) -> None:
    """Each install is into an empty environment in a new copy, so the backend runs every time."""
    tools = directory / "tools/bin"
    run([sys.executable, "-m", "venv", tools.parent], directory.parent)
    run([tools / "python", "-m", "pip", "install", "--upgrade", "pip", "uv", "poetry"], directory)
    commands: dict[str, Command] = {
        "uv": [tools / "uv", "sync", "--locked"],
        "pip": [tools / "pip", "--python", ".venv", "install", "-r", "requirements.txt"],
        "poetry": [tools / "poetry", "install"],
    }
    env = {"VIRTUAL_ENV": str(directory / "tree/.venv")}
    for tool, files in _PROJECTS.items():
        contenders = {}
        for kind in ("plain", "backend", "wheel"):
            project = directory / f"{tool}-{kind}"
            run([sys.executable, "-m", "venv", "--without-pip", project / ".venv"], directory)
            for name, text in files.items():
                (project / name).write_text(text)
            if kind != "plain":
                _patch(gpatch, project, "idna", "3.7", "idna/core.py", f"--{kind}")
            if tool != "pip":
                run([tools / tool, "lock"], project)
            inspect = Path.exists if kind == "plain" else _require_patched
            contenders[kind] = Contender(commands[tool], project, env=env, inspect=inspect)
        costs = compare(f"Installing idna with {tool}, warm cache", contenders, directory, rounds)
        extra = costs["backend"].seconds - costs["plain"].seconds
        report(f"{extra:.2f} s more, of {_MOST_EXTRA_SECONDS} s", extra <= _MOST_EXTRA_SECONDS)
        ratio = costs["wheel"].seconds / costs["plain"].seconds
        report(f"with a wheel, {ratio:.2f} of the time, of 1", ratio <= 1)


def _time_refresh(gpatch: Path, directory: Path, rounds: int) -> None:
    """One edit to Django is written to its patch, and the committed wheel is built again."""
    project = directory / "project"
    project.mkdir(parents=True)
    (project / "requirements.txt").write_text(f"django=={_DJANGO}\n")
    run([gpatch, "patch", "--wheel", "django"], project)
    module = project / f"patched/django/work/{_DJANGO}/django/shortcuts.py"
    module.write_text(_MARK + module.read_text())

    def require_patched(tree: Path) -> None:
        with zipfile.ZipFile(next(tree.glob("patched/django/wheels/*.whl"))) as archive:
            if not archive.read("django/shortcuts.py").startswith(_MARK.encode()):
                raise SystemExit("Django's wheel is not patched")

    contenders = {"refresh": Contender([gpatch, "refresh"], project, inspect=require_patched)}
    [cost] = compare("Refreshing Django's wheel", contenders, directory, rounds).values()
    report(
        f"{cost.seconds:.2f} s, of {_MOST_REFRESH_SECONDS} s", cost.seconds <= _MOST_REFRESH_SECONDS
    )


def _require_patched(project: Path) -> None:
    [module] = project.glob(".venv/lib/*/site-packages/idna/core.py")
    if not module.read_text().startswith(_MARK):
        raise SystemExit(f"{module} is not patched")


def _time_repacking(gpatch: Path, directory: Path, rounds: int) -> None:
    project, wheel = directory / "project", directory / "wheels/large-1-py3-none-any.whl"
    _write_large_wheel(wheel)
    project.mkdir()
    (project / "requirements.txt").write_text(f"--no-index\n--find-links {wheel.parent}\nlarge\n")
    _patch(gpatch, project, "large", "1", "large/m0.py")
    series = project / "patched/large"

    def require_patched(tree: Path) -> None:
        with zipfile.ZipFile(next(tree.glob("*.whl"))) as archive:
            if archive.testzip() or not archive.read("large/m0.py").startswith(_MARK.encode()):
                raise SystemExit("the large wheel is damaged, or not patched")

    by_hand = '"$0" -m zipfile -e "$1" files && "$0" -m zipfile -c new.whl files/*'
    backend = 'out=$PWD && cd "$1" && PYTHONPATH=backend "$0" -c "$2" "$out"'
    contenders = {
        "unpack and zip": Contender(["sh", "-c", by_hand, sys.executable, wheel]),
        "build backend": Contender(
            ["sh", "-c", backend, sys.executable, series, _BUILD], inspect=require_patched
        ),
        "gpatch wheel": Contender(
            [gpatch, "--series", series, "wheel", "-o", "."], inspect=require_patched
        ),
    }
    title = f"Repacking a wheel of {wheel.stat().st_size / 1e6:.0f} MB"
    baseline, *ours = compare(title, contenders, directory, rounds).values()
    seconds, megabytes = max(c.seconds for c in ours), max(c.megabytes for c in ours)
    report(f"{seconds / baseline.seconds:.2f} of the time, of 1", seconds <= baseline.seconds)
    report(f"{megabytes:.0f} MB, of {_MOST_MEGABYTES} MB", megabytes < _MOST_MEGABYTES)


def _write_large_wheel(wheel: Path) -> None:
    """Like a numerical library: 10,000 modules, and one huge file. All compress to about half."""
    generator = random.Random(0)
    wheel.parent.mkdir(parents=True)
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number in range(10_000):
            lines = (f'N{n} = "{generator.randbytes(40).hex()}"\n' for n in range(50))
            archive.writestr(f"large/m{number}.py", "".join(lines))
        with archive.open("large/library.bin", "w") as member:
            while os.path.getsize(wheel) < 200_000_000:
                member.write(generator.randbytes(1 << 19).hex().encode())
        info = "large-1.dist-info"
        archive.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: large\nVersion: 1\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")


def _patch(gpatch: Path, project: Path, package: str, version: str, path: str, *flags: str) -> None:
    run([gpatch, "patch", f"{package}=={version}", *flags], project)
    work = project / "patched" / package / "work"
    (work / version / path).write_text(_MARK + (work / version / path).read_text())
    run([gpatch, "refresh"], project)
    run(["rm", "-rf", work], project)  # a clone has no work tree
