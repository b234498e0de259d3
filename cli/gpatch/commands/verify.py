from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

import click

from gpatch.app import options
from gpatch.app.proving import advise_on_no_effect, as_json, prove, settings_of
from gpatch.app.session import Session, progress
from gpatch.errors import GpatchError, UsageError
from gpatch.proof.subsets import Subsets, try_subsets
from gpatch.proof.trees import Variants
from gpatch.proof.verify import Verification
from gpatch.series.model import Release
from gpatch.series.patches import catalog_of, load_stack
from gpatch.series.proof_status import ERROR
from gpatch.ui import ci
from gpatch.ui.errors import report
from gpatch.ui.terminal import err, note, out, out_json, styled
from gpatch.ui.verdicts import exit_code
from gpatch.upstream.release_tree import ReleaseTree

_COUNT = click.IntRange(min=1)
_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)


@options.command("verify", "gpatch verify", "gpatch verify bad-words-index -r v0.26.0 --hunks")
@options.fixes
@options.release
@click.option("--no-record", is_flag=True, help="Leave series.lock as it is.")
@click.option("--strict", is_flag=True, help="Exit 1 for a fix that has no test, too.")
@click.option("--force", is_flag=True, help="Run tests even where nothing has changed.")
@click.option("--repeat", type=_COUNT, default=1, metavar="N", help="Run each test N times, anew.")
@click.option("--hunks", is_flag=True, help="List the hunks that no test misses.")
@click.option("--subsets", is_flag=True, help="Apply and compile every selection of fixes.")
@click.option("-j", "--jobs", type=_COUNT, default=1, metavar="N", help="Run N tests at once.")
@click.option("--junit", type=_FILE, help="Write the verdicts as JUnit XML.")
@click.option("--summary", type=_FILE, help="Append the verdicts as Markdown.")
@options.python
@options.upstream
@options.json
def command(
    session: Session,
    no_record: bool,
    strict: bool,
    force: bool,
    repeat: int,
    hunks: bool,
    subsets: bool,
    jobs: int,
    junit: Path | None,
    summary: Path | None,
) -> int:
    """Prove that each fix's test fails without it and passes with it.

    Tests run in scratch trees, and the verdicts go into series.lock. Exits 1 unless every fix
    that has a test is proven or not needed.
    """
    settings = replace(settings_of(session), jobs=jobs, repeat=repeat, force=force, hunks=hunks)
    findings: list[Verification] = []
    selections: dict[str, Subsets] = {}
    failure = 0
    for release, names in _cells(session):
        try:
            upstream = session.work_tree(release).upstream
            findings += prove(
                session, upstream, names, recording=not no_record, settings=settings, advising=False
            )
            if subsets:
                selections[release.name] = _subsets(session, upstream)
        except UsageError:
            raise
        except GpatchError as error:  # the other releases are still worth their proofs
            failure = max(failure, report(error))
            judged = {each.fix for each in findings if each.release == release.name}
            findings += [
                Verification(n, release.name, ERROR, error.cause) for n in names if n not in judged
            ]
            _annotate(session, release.name, error.cause)
    advise_on_no_effect(session, findings)
    if session.series.builtin and not no_record:
        note("nothing was recorded, as a builtin series is read-only")
    if session.as_json:
        out_json(map(as_json, findings), **({"subsets": _as_json(selections)} if subsets else {}))
    if junit:
        _write(junit, "wb", ci.junit(findings, selections, strict=strict))
    if summary:
        _write(summary, "ab", ci.summary(findings, selections).encode())
    has_faults = any(each.faults for each in selections.values())
    return failure or exit_code((each.verdict for each in findings), strict=strict) or +has_faults


def _cells(session: Session) -> list[tuple[Release, list[str]]]:
    series, releases, named = session.series, session.releases(), session.named_fixes()
    for name in session.request.names:
        if not any(series.fixes[name].covers(release.name) for release in releases):
            catalog_of(series, releases[-1].name).require_patches([name])
    chosen = [series.fixes[name] for name in (series.fixes if named is None else named)]
    cells = [(each, [fix.name for fix in chosen if fix.covers(each.name)]) for each in releases]
    return [cell for cell in cells if cell[1]] or cells


def _subsets(session: Session, upstream: ReleaseTree) -> Subsets:
    release = upstream.release.name
    variants = Variants(load_stack(upstream.series, release), upstream)
    with progress(f"{release}: applying selections"):
        result = try_subsets(variants, session.python)
    if not session.as_json:
        out("  ", styled(str(result), "red" if result.faults else "green"))
    if result.faults:
        _annotate(session, release, str(result))
    return result


def _annotate(session: Session, release: str, message: str) -> None:
    if os.environ.get("GITHUB_ACTIONS"):
        err(ci.annotation("error", session.series.path, release, message))


def _as_json(selections: dict[str, Subsets]) -> list[dict[str, object]]:
    return [
        {
            "release": release,
            "tried": each.tried,
            "sampled": each.is_sample,
            "failed": [{"fixes": names, "reason": reason} for names, reason in each.faults],
        }
        for release, each in selections.items()
    ]


def _write(file: Path, mode: str, data: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open(mode) as stream:
        stream.write(data)
