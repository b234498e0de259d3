"""A bundle's command line. argparse alone would take longer to load than the rest to run."""

from __future__ import annotations

import sys

from gpatch.app.selection import Choices
from gpatch.errors import UsageError
from gpatch.target.patch_set import PatchSet
from gpatch.target.site import Site, UpstreamPackages
from gpatch.ui import states
from gpatch.ui.errors import exit_code_of, undo_on_sigterm
from gpatch.ui.terminal import note, out, warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HELP = """\
Usage: python3 {file} [OPTIONS] [FIX]...

  Apply fixes for {upstream} {release} to the packages of this Python.
  Every file is changed, or none.

Options:
  --check                  Write nothing. Exit 0 if the fixes are applied, 1 if
                           some are not, and 2 if one has drifted.
  --revert                 Take the fixes out again.
  --target [UPSTREAM=]DIR  A directory to use in place of the installed packages.
  --overlay DIR            Use patched copies in DIR, for PYTHONPATH.
  -r, --release RELEASE    Go on, whatever version the target says that it is.
  --json                   Report as JSON.
  -h, --help               Show this message and exit.

Example:
  python3 {file} --check || exit 1

Fixes:"""
_FLAGS = ("--check", "--revert", "--json", "--help")
_WITH_VALUES = ("--target", "--overlay", "--release")
_SHORT = {"-h": "--help", "-r": "--release"}
_SEE_HELP = "Run it with --help for its options."


def run(packed: tuple[Any, ...], arguments: list[str]) -> int:
    return exit_code_of(lambda: _Bundle(packed).run(*_parse(arguments)))


def pack(
    patch_set: PatchSet,
    suppliers: list[UpstreamPackages],
    spellings: tuple[str, ...],
    choices: Choices,
    default: list[str],
    *,
    is_narrowed: bool,
) -> tuple[object, ...]:
    """What `run` takes. `is_narrowed` says that `default` was named, and so holds for --revert."""
    facts = patch_set.as_plain(), [vars(each) for each in suppliers], vars(choices)
    return *facts, spellings, default, is_narrowed


class _Bundle:
    def __init__(self, packed: tuple[Any, ...]) -> None:
        patch_set, suppliers, choices, *rest = packed
        self._patch_set = PatchSet.from_plain(patch_set)
        self._suppliers = [UpstreamPackages(**each) for each in suppliers]
        self._choices = Choices(**choices)
        self._spellings, self._default, self._is_narrowed = rest
        self._release = self._patch_set.release

    def run(self, options: dict[str, list[str]], fixes: list[str]) -> int:
        if "--help" in options:
            return self._help()
        self._choices.require(fixes)
        selection = self._choices.select(fixes or self._default)
        site, as_json = self._open_site(options), "--json" in options
        write, is_revert = "--check" not in options, "--revert" in options
        if write:
            undo_on_sigterm()
        if is_revert:
            plan = site.revert(
                fixes or (selection.names if self._is_narrowed else None), write=True
            )
        else:
            plan = site.apply(selection.names, write=write)
        for each in site.notes:
            note(each)
        not_needed = {} if is_revert else selection.not_needed
        report = states.Report(plan, self._release, site.target.label, not_needed)
        if write and plan.blocked:
            mend = states.MEND_FOR_REVERT if is_revert else states.MEND_FOR_TARGET
            return states.refuse(report, as_json=as_json, mend=mend)
        if is_revert:
            report.mark_reverted()
        elif write:
            selection.tell_what_was_pulled_in(plan)
            report.mark_applied()
        states.show([report], as_json=as_json)
        if write and not is_revert and "--overlay" in options:
            states.tell_of_overlay(options["--overlay"][-1])
        return 0 if write else max(plan.exit_code, int(site.needs_mending))

    def _open_site(self, options: dict[str, list[str]]) -> Site:
        release = self._release
        for given in options.get("--release", ()):
            if given.removeprefix("v") != release.removeprefix("v"):
                raise UsageError(
                    f"this bundle is for {release}, not {given}",
                    f"Make one with 'gpatch bundle -r {given}'.",
                )
        overlay = options["--overlay"][-1] if "--overlay" in options else None
        site = Site(self._suppliers, options.get("--target", ()), sys.executable, overlay)
        if "--release" not in options:
            hint = f"This bundle is for {release}. If the target is too, add -r {release}."
            site.release_among({release: self._spellings}, "this bundle", hint)
        elif mismatch := site.mismatch(release, self._spellings):
            warn(mismatch)
        site.load(self._patch_set)
        return site

    def _help(self) -> int:
        upstream = self._suppliers[0].name
        out(_HELP.format(file=sys.argv[0], upstream=upstream, release=self._release))
        by_default = self._choices.select(self._default).names
        for name in self._choices.patched:
            out(f"  {name}", "" if name in by_default else " (only when named)")
        return 0


def _parse(arguments: list[str]) -> tuple[dict[str, list[str]], list[str]]:
    options: dict[str, list[str]] = {}
    fixes = []
    rest = iter(arguments)
    for argument in rest:
        name, has_value, value = argument.partition("=")
        name = _SHORT.get(name, name)
        if argument == "--":
            fixes += list(rest)
        elif name in _WITH_VALUES:
            value = value if has_value else next(rest, "")
            if not value or (not has_value and value.startswith("-")):
                raise UsageError(f"{name} needs a value", _SEE_HELP)
            options.setdefault(name, []).append(value)
        elif name in _FLAGS and not has_value:
            options[name] = []
        elif argument.startswith("-"):
            raise UsageError(f"there is no option {argument}", _SEE_HELP)
        else:
            fixes.append(argument)
    for one, other in (("--check", "--revert"), ("--target", "--overlay")):
        if one in options and other in options:
            raise UsageError(f"{one} and {other} exclude one another", "Give one of them.")
    return options, fixes
