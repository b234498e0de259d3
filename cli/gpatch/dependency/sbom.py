"""The CycloneDX document in a patched wheel, by which scanners know what it was made from."""

from __future__ import annotations

import json
from collections.abc import Mapping
from urllib.parse import quote

from gpatch.series.model import Release, Series, canonical_name

SBOM = "sboms/gpatch.cdx.json"  # under .dist-info, as PEP 770 has it


def sbom(
    series: Series, release: Release, revisions: Mapping[str, str], file_name: str, sha256: str
) -> bytes:
    """`revisions` has the fixes that were applied to upstream's file. There is no date or UUID."""
    upstream = series.first_upstream
    name = canonical_name(upstream.location)
    version = release.revisions[upstream.name]
    purl = f"pkg:pypi/{name}@{quote(version)}"
    package = {"type": "library", "name": name, "version": version}
    original = {
        **package,
        "purl": f"{purl}?file_name={quote(file_name)}",
        "hashes": [{"alg": "SHA-256", "content": sha256}],
    }
    patches = [
        {"type": "unofficial", "resolves": [_defect(series, fix, revision)]}
        for fix, revision in revisions.items()
    ]
    # Scanners look advisories up by the purls under `components`, so that one is upstream's too.
    patched = {**package, "purl": purl, "pedigree": {"ancestors": [original], "patches": patches}}
    document = {"bomFormat": "CycloneDX", "specVersion": "1.6", "components": [patched]}
    return json.dumps(document, indent=2).encode() + b"\n"


def _defect(series: Series, name: str, revision: str) -> dict[str, object]:
    fix = series.fixes[name]
    links = [quote(link, safe="%/:?#[]@!$&'()*+,;=") for link in fix.links]
    facts = {"id": revision, "name": name, "description": fix.summary, "references": links}
    return {"type": "defect", **{key: value for key, value in facts.items() if value}}
