from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from gpatch.app import options
from gpatch.app.proving import advise_on_no_effect, prove, settings_of
from gpatch.app.session import Session, progress
from gpatch.errors import GpatchError, UsageError
from gpatch.proof.subsets import Subsets, try_subsets
from gpatch.proof.trees import TreeVariants
from gpatch.proof.verify import Verification
from gpatch.series.gaps import guesses_to_review
from gpatch.series.model import Release, Series
from gpatch.series.patches import catalog_of, load_stack, missing_patch
from gpatch.series.proof_status import ERROR
from gpatch.ui import ci
from gpatch.ui.errors import report
from gpatch.ui.terminal import note, out, out_json, styled
from gpatch.ui.verdicts import exit_code
from gpatch.ui.verify import as_json
from gpatch.upstream.release_tree import ReleaseTree

_COUNT = click.IntRange(min=1)
_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)


@options.command("verify", "gpatch verify", "gpatch verify bad-words-index -r v0.26.0 --hunks")
@options.fixes
@options.release
@click.option("--no-record", is_flag=True, help="Do not write to series.lock.")
@click.option("--strict", is_flag=True, help="Also exit 1 if a fix has no test.")
@click.option("--force", is_flag=True, help="Run the tests even if results are cached.")
@click.option(
    "--repeat", type=_COUNT, default=1, metavar="N", help="Run each test N times, uncached."
)
@click.option("--hunks", is_flag=True, help="List the hunks that the test passes without.")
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
    results: list[Verification] = []
    selections: dict[str, Subsets] = {}
    reviews: dict[str, dict[str, list[str]]] = {}
    failure = 0
    for release, names in _fixes_by_release(session):
        try:
            upstream = session.work_tree(release).upstream
            stack = load_stack(session.series, release.name)
            lacking = [n for n in names if _lacks_patch(session.series, release.name, n)]
            results += prove(
                session,
                upstream,
                [name for name in names if name not in lacking],
                stack=stack,
                recording=not no_record,
                settings=settings,
                advising=False,
            )
            guesses = partial(guesses_to_review, session.series, session.lock, release.name)
            reviews[release.name] = {name: guesses(name) for name in stack.names if guesses(name)}
            if lacking:
                raise missing_patch(session.series, release.name, lacking[0])
            if subsets:
                selections[release.name] = _subsets(session, upstream)
        except UsageError:
            raise
        except GpatchError as error:  # the other releases can still be verified
            failure = max(failure, report(error))
            judged = {each.fix for each in results if each.release == release.name}
            results += [
                Verification(n, release.name, ERROR, error.cause) for n in names if n not in judged
            ]
            ci.annotate("error", session.series.path, release.name, error.cause)
    advise_on_no_effect(session, results)
    if session.series.builtin and not no_record:
        note("nothing was recorded, because a builtin series is read-only")
    if session.as_json:
        more = {"subsets": _subsets_json(selections)} if subsets else {}
        out_json(map(as_json, results), **more)
    if junit:
        _write(junit, "wb", ci.junit(results, selections, strict=strict))
    if summary:
        _write(summary, "ab", ci.summary(results, selections, reviews).encode())
    failure = failure or int(any(each.faults for each in selections.values()))
    return failure or exit_code((each.verdict for each in results), strict=strict)


def _fixes_by_release(session: Session) -> list[tuple[Release, list[str]]]:
    series, releases, named = session.series, session.releases(), session.named_fixes()
    for name in session.request.names:
        if not any(series.fixes[name].covers(release.name) for release in releases):
            catalog_of(series, releases[-1].name).require_patches([name])
    chosen = [series.fixes[name] for name in (series.fixes if named is None else named)]
    pairs = [(each, [fix.name for fix in chosen if fix.covers(each.name)]) for each in releases]
    return [(release, names) for release, names in pairs if names] or pairs


def _lacks_patch(series: Series, release: str, fix: str) -> bool:
    return series.fixes[fix].has_patch_for(release) and not series.has_patch_file(release, fix)


def _subsets(session: Session, upstream: ReleaseTree) -> Subsets:
    release = upstream.release.name
    variants = TreeVariants(load_stack(upstream.series, release), upstream)
    with progress(f"{release}: applying selections"):
        result = try_subsets(variants, session.python)
    if not session.as_json:
        out("  ", styled(str(result), "red" if result.faults else "green"))
    if result.faults:
        ci.annotate("error", session.series.path, release, str(result))
    return result


def _subsets_json(selections: dict[str, Subsets]) -> list[dict[str, object]]:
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
