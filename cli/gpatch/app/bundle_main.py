"""The command line of a bundle."""

from __future__ import annotations

import argparse
import sys
from typing import Any, NamedTuple, NoReturn

from gpatch.app import actions
from gpatch.engine.selection import Request
from gpatch.errors import UsageError
from gpatch.target.base import Target
from gpatch.target.location import Location
from gpatch.target.patch_set import PatchSet, UpstreamPackages
from gpatch.ui.errors import exit_code_of, undo_on_sigterm
from gpatch.ui.terminal import warn


class Bundle(NamedTuple):
    """What a bundle holds besides code."""

    upstreams: list[UpstreamPackages]
    patch_set: PatchSet  # its catalog's default is what was selected when the bundle was made
    is_narrowed: bool  # that selection was named, so --revert keeps to it too

    def to_json(self) -> dict[str, object]:
        return {
            "upstreams": self.upstreams,
            "patch_set": self.patch_set.to_json(),
            "is_narrowed": self.is_narrowed,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Bundle:
        upstreams = [UpstreamPackages.from_json(each) for each in data["upstreams"]]
        return cls(upstreams, PatchSet.from_json(data["patch_set"]), data["is_narrowed"])


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """argparse would exit 2, which means drifted."""
        raise UsageError(message, f"Run '{self.prog} --help' for its options.")


def run(series: dict[str, Any], arguments: list[str]) -> int:
    undo_on_sigterm()
    return exit_code_of(lambda: _run(Bundle.from_json(series), arguments))


def _run(bundle: Bundle, arguments: list[str]) -> int:
    flags = _parser(bundle).parse_intermixed_args(arguments)
    catalog = bundle.patch_set.catalog
    request = Request(*map(tuple, (flags.fixes, flags.profiles, flags.added, flags.excluded)))
    selection = catalog.select(request)
    target = _open_target(bundle, flags)
    if flags.check:
        return actions.check([target], request, as_json=flags.json)
    if not flags.revert:
        return actions.apply(target, request, _command_line(flags), as_json=flags.json)
    fixes = None
    if request.names or request.profiles:
        fixes = selection.asked
    elif bundle.is_narrowed or request.excluded:
        fixes = selection.names
    return actions.revert(target, fixes, as_json=flags.json)


def _command_line(flags: argparse.Namespace) -> list[str]:
    values = [*(("--target", each) for each in flags.targets), ("--overlay", flags.overlay)]
    pairs = (pair for pair in (*values, ("-r", flags.release)) if pair[1])
    return [sys.executable, sys.argv[0], *(word for pair in pairs for word in pair)]


def _open_target(bundle: Bundle, flags: argparse.Namespace) -> Target:
    patch_set, release = bundle.patch_set, bundle.patch_set.release
    if flags.release and flags.release.removeprefix("v") != release.removeprefix("v"):
        raise UsageError(
            f"this bundle is for {release}, not {flags.release}",
            f"Make one with 'gpatch bundle -r {flags.release} -o fixes.pyz'.",
        )
    location = Location(bundle.upstreams, flags.targets, sys.executable, flags.overlay)
    if not flags.release:
        aliases = (release, patch_set.revisions[bundle.upstreams[0].name])
        hint = f"This bundle is for {release}. If the target is too, add -r {release}."
        location.release_among({release: aliases}, "this bundle", hint)
    for warning in location.version_warnings(patch_set):
        warn(warning)
    return location.open(patch_set)


def _parser(bundle: Bundle) -> _Parser:
    catalog = bundle.patch_set.catalog
    default = catalog.select(Request()).names
    fixes = [
        f"  {name}" if name in default else f"  {name} (only when named)"
        for name in bundle.patch_set.stack.names
    ]
    parser = _Parser(
        prog=f"python3 {sys.argv[0]}".replace("%", "%%"),
        usage="%(prog)s [OPTIONS] [FIX]...",
        description=f"Apply fixes for {bundle.upstreams[0].name} {catalog.release} to the packages "
        "of this Python.\nEvery file is changed, or none.",
        epilog="\n".join(["fixes:", *fixes]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("fixes", nargs="*", metavar="FIX", help="default: those listed below")
    for flag, name, metavar, text in (
        ("--profile", "profiles", "NAME", "select the fixes of a profile"),
        ("--with", "added", "FIX", "add a fix to the selection"),
        ("--without", "excluded", "FIX", "leave a fix out of the selection"),
    ):
        parser.add_argument(
            flag, dest=name, metavar=metavar, action="append", default=[], help=text
        )
    action = parser.add_mutually_exclusive_group()
    action.add_argument(
        "--check",
        action="store_true",
        help="write nothing; exit 0 if the fixes are applied, 1 if not, and 2 if one has drifted",
    )
    action.add_argument("--revert", action="store_true", help="revert the fixes")
    place = parser.add_mutually_exclusive_group()
    place.add_argument(
        "--target",
        dest="targets",
        metavar="[UPSTREAM=]DIR",
        action="append",
        default=[],
        help="patch a directory in place of the installed packages",
    )
    place.add_argument("--overlay", metavar="DIR", help="patch copies in DIR, for PYTHONPATH")
    parser.add_argument("-r", "--release", help="go on, whatever version the target has")
    parser.add_argument("--json", action="store_true", help="report as JSON")
    return parser
