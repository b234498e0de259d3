from __future__ import annotations

import click

from gpatch.app import options
from gpatch.app.session import Session, progress
from gpatch.errors import InputError, UnavailableError
from gpatch.proof.environment import cached_environment
from gpatch.series.lock import Pin
from gpatch.series.patches import load_stack
from gpatch.ui.errors import report
from gpatch.ui.terminal import note, out_json, short_path, styled, table
from gpatch.upstream.cache import cache_root
from gpatch.upstream.release_tree import ReleaseTree


@options.command("fetch", "gpatch fetch", "gpatch fetch --tests -r v0.26.0")
@options.release
@click.option(
    "--tests", is_flag=True, help="Also fetch additional upstreams and build test environments."
)
@options.upstream
@options.json
def command(session: Session, tests: bool) -> int:
    """Fill the cache, so that other commands work with --offline.

    The cache may then be moved to another machine. If one release is unreachable, the others
    are still fetched.
    """
    series, code = session.series, 0
    fetched: list[tuple[str, str, Pin]] = []
    environments: dict[str, str] = {}
    for release in session.releases():
        try:
            upstream = session.work_tree(release).upstream
            for name in series.upstreams if tests else _patched(upstream):
                fetched.append((release.name, name, upstream.snapshot(name).pin))
            fixes = [fix for fix in series.fixes.values() if fix.covers(release.name)]
            if tests and any(fix.has_test for fix in fixes):
                built = cached_environment(
                    series, release, offline=session.offline, progress=progress
                )
                environments[release.name] = built.python
        except (InputError, UnavailableError) as error:
            code = max(code, report(error))
    if session.as_json:
        out_json(
            [],
            upstreams=[{"release": r, "upstream": n, **pin.to_json()} for r, n, pin in fetched],
            environments=[{"release": r, "python": python} for r, python in environments.items()],
        )
    else:
        table((r, name, pin.revision, styled(pin.identity[:12], "dim")) for r, name, pin in fetched)
    if environments:
        note(f"test environments are ready for {', '.join(environments)}")
    if fetched:
        note(f"the cache is {short_path(cache_root())}")
    return code


def _patched(upstream: ReleaseTree) -> list[str]:
    stack = load_stack(upstream.series, upstream.release.name)
    return upstream.including(upstream.at, stack.paths).included
