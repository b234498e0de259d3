"""Whether the proofs in series.lock still hold. Reads the series' own files and nothing else."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence

from gpatch.engine.diff.blob import hex_digest
from gpatch.engine.diff.model import Patch
from gpatch.engine.plan import NOT_NEEDED as NOT_NEEDED
from gpatch.errors import InputError
from gpatch.series.lock import Lock, Proof
from gpatch.series.model import Fix, Release, Series
from gpatch.series.patches import read_revision, with_requires
from gpatch.series.suite import Suite

PROVEN = "proven"
NO_EFFECT = "no-effect"
FAILING = "failing"
FLAKY = "flaky"
ERROR = "error"
UNTESTED = "untested"
PASSING = "passing"  # of a test on one tree
GOOD_VERDICTS = (PROVEN, NOT_NEEDED)
# A proof status is a verdict that still holds, or one of these.
STALE = "stale"
UNPROVEN = "unproven"
MISSING = "missing"
BROKEN = "broken"

ABSENT = "absent"  # in place of the digest of a file
_EMPTY = hex_digest("sha256", b"")
_UPSTREAM = "upstream-"


class ProofStatus:
    """What `status` says of one fix in one release.

    `proof` is set only while it holds. `reason` says why it is stale, broken or not needed.
    """

    def __init__(
        self, status: str, proof: Proof | None = None, reason: str = "", changed: Sequence[str] = ()
    ) -> None:
        self.status = status
        self.proof = proof
        self.reason = f"changed: {', '.join(changed)}" if changed else reason
        self.changed = changed
        self.at = proof.at if proof else {}
        self.series_changed = False  # other patches have changed since the test ran with them


class ProofInputs:
    """What proofs depend on, as digests that are the same on every machine."""

    def __init__(self, series: Series) -> None:
        self.series = series
        self.suite = Suite(series)
        self._tests: dict[str, str] = {}
        self._requirements: dict[str, str] = {}

    def of_test(self, fix: Fix) -> str:
        if fix.name not in self._tests:
            files = self._of_files(self.suite.files_of(fix))
            self._tests[fix.name] = digest(fix.test, fix.test_command, files)
        return self._tests[fix.name]

    def of_requirements(self, path: str) -> str:
        if path not in self._requirements:
            self._requirements[path] = self._of_files(self.suite.requirements(path))
        return self._requirements[path]

    def of_proof(
        self, release: Release, fix: Fix, effects: Mapping[str, str], pins: Mapping[str, str]
    ) -> dict[str, str]:
        """A proof's inputs. `effects` is by fix, and `pins` gives each known commit or hash."""
        inputs = {"test": self.of_test(fix)}
        if fix.name in effects:
            inputs["patch"] = effects[fix.name]
            needed = with_requires(self.series, [fix])[:-1] if fix.requires else []
            if revisions := [effects[f.name] for f in needed if f.name in effects]:
                inputs["requires"] = digest(sorted(revisions))
        if release.test.requirements:
            inputs["requirements"] = self.of_requirements(release.test.requirements)
        if release.test.env:
            inputs["env"] = digest(sorted(release.test.env.items()))
        for name, revision in release.revisions.items():
            inputs[_UPSTREAM + name] = f"{revision} {pins.get(name, '')[:16]}".strip()
        return inputs

    def of_path(self, path: str) -> str:
        """The digest of a file's contents, or of the names in a directory."""
        file = self.series.root / path
        if os.path.isfile(file):
            return (self.suite.sha256(path) or ABSENT)[:16]
        if not os.path.isdir(file):
            return ABSENT
        names = (name for name in os.listdir(file) if name != "__pycache__")
        return digest(sorted(name for name in names if not name.startswith(".")))

    def changed_paths(self, reads: Mapping[str, str]) -> list[str]:
        return [path for path, recorded in reads.items() if self.of_path(path) != recorded]

    def _of_files(self, paths: Iterable[str]) -> str:
        hashes = ((path, self.suite.sha256(path)) for path in paths)
        # Stored proofs have b"" for the hash of an empty file.
        return digest([(path, b"" if each == _EMPTY else each) for path, each in hashes])


def digest(*values: object) -> str:
    return hex_digest("sha256", ascii(values).encode())[:16]


def effects_of(lock: Lock, release: str, patches: Iterable[Patch]) -> dict[str, str]:
    """By fix, the revision that stands for what its patch does."""
    return {patch.name: lock.effect_of(release, patch.name, patch.revision) for patch in patches}


def series_digest(effects: Mapping[str, str]) -> str:
    """The digest of all the patches of a release."""
    return digest(sorted(effects.values()))


def whole_digest(series: str, proofs: Mapping[str, Proof]) -> str:
    """The value of one proof's `series` which says that all `proofs` were made with `series`."""
    tests = [proof.inputs.get("test", "") for proof in proofs.values() if proof.series]
    return digest(series, sorted(tests))


def made_with_other_patches(series: str, proofs: Mapping[str, Proof]) -> set[str]:
    """The fixes whose tests have not run with the patches that have the digest `series`."""
    if whole_digest(series, proofs) in (proof.series for proof in proofs.values()):
        return set()
    return {name for name, proof in proofs.items() if proof.series not in ("", series)}


def pinned(lock: Lock, release: Release) -> dict[str, str]:
    return {name: pin.identity for name in release.revisions if (pin := lock.pin(release, name))}


def proof_statuses(series: Series, lock: Lock) -> dict[str, dict[str, ProofStatus]]:
    """Every proof status, by release and then by each fix that covers it."""
    inputs = ProofInputs(series)
    return {name: proof_statuses_in(inputs, lock, each) for name, each in series.releases.items()}


def proof_statuses_in(inputs: ProofInputs, lock: Lock, release: Release) -> dict[str, ProofStatus]:
    label = release.name
    fixes = {name: fix for name, fix in inputs.series.fixes.items() if fix.covers(label)}
    revisions, unreadable = _revisions(inputs.series, label)
    effects = {name: lock.effect_of(label, name, each) for name, each in revisions.items()}
    short = {name: lock.short_effect_of(label, name, each) for name, each in revisions.items()}
    pins, proofs = pinned(lock, release), lock.proofs.get(label, {})
    statuses: dict[str, ProofStatus] = {}
    for name, fix in fixes.items():
        why, proof = fix.not_needed.get(label, ""), proofs.get(name)
        if name in unreadable:
            statuses[name] = unreadable[name]
        elif not fix.has_test or not proof:
            statuses[name] = ProofStatus(UNPROVEN if name in effects else NOT_NEEDED, reason=why)
        else:
            as_recorded = effects if "." in proof.inputs.get("patch", "") else short
            changed = _changed(proof.inputs, inputs.of_proof(release, fix, as_recorded, pins))
            changed += inputs.changed_paths(proof.reads)
            holds = ProofStatus(proof.verdict, proof, why)
            statuses[name] = ProofStatus(STALE, changed=changed) if changed else holds
    others = (made_with_other_patches(series_digest(each), proofs) for each in (effects, short))
    for name in set(effects).intersection(*others):
        statuses[name].series_changed = statuses[name].proof is not None
    return statuses


def _revisions(series: Series, release: str) -> tuple[dict[str, str], dict[str, ProofStatus]]:
    """By fix: the revision of each patch that can be read, and the status of each other one."""
    revisions, unreadable = {}, {}
    for name in (name for name, fix in series.fixes.items() if fix.has_patch_for(release)):
        try:
            revisions[name] = read_revision(series, release, name)
        except FileNotFoundError:
            unreadable[name] = ProofStatus(MISSING)
        except InputError as error:
            unreadable[name] = ProofStatus(BROKEN, reason=error.cause)
        except OSError as error:
            unreadable[name] = ProofStatus(BROKEN, reason=f"{error.filename}: {error.strerror}")
    return revisions, unreadable


def _changed(then: dict[str, str], now: dict[str, str]) -> list[str]:
    def holds(key: str) -> bool:
        old, new = then.get(key, ""), now.get(key, "")
        # With no pin, nothing here can tell what a revision resolves to today.
        return old == new or (key.startswith(_UPSTREAM) and old.rpartition(" ")[0] == new != "")

    return [key.removeprefix(_UPSTREAM) for key in sorted({*then, *now}) if not holds(key)]
