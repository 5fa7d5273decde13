"""Fails unless the notices of the command and of the wheel cover the crates linked into them.

The C libraries are installed with the command's notices, which must cover them too.

With `--write`, it regenerates them first, which needs `cargo install cargo-bundle-licenses`. Where
that tool finds no text it writes NOT FOUND. Paste the text from the crate's files or repository,
and later runs keep it. faer's text must include its COPYING files, which cover code that it ports.
"""

import subprocess
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent
NOTICES = "THIRD-PARTY-NOTICES"


def cargo(arguments: str, folder: Path) -> str:
    return subprocess.check_output(["cargo", *arguments.split()], cwd=folder, encoding="utf-8")


def faults(folder: Path, package: Path) -> Iterator[str]:
    entries = tomllib.loads((folder / NOTICES).read_text("utf-8"))["third_party_libraries"]
    listed = {f"{e['package_name']} v{e['package_version']}": e["licenses"] for e in entries}
    tree = cargo("tree --locked --edges normal --target all --prefix none", package)
    linked = {" ".join(line.split()[:2]) for line in tree.splitlines()[1:]}
    lock = tomllib.loads((ROOT / "Cargo.lock").read_text("utf-8"))
    locked = {f"{package['name']} v{package['version']}" for package in lock["package"]}
    for crate in sorted(linked - listed.keys()):
        yield f"lacks {crate}; run python .ci/notices.py --write"
    for crate, licences in listed.items():
        if crate not in locked:
            yield f"lists {crate}, which is no longer used; run python .ci/notices.py --write"
        elif any(licence["text"] == "NOT FOUND" for licence in licences):
            yield f"has no text for {crate}; paste it in"


if __name__ == "__main__":
    folders = [ROOT / "crates" / name for name in ("cli", "python")]
    if "--write" in sys.argv:
        for folder in folders:
            cargo(f"bundle-licenses --prefer MIT --previous {NOTICES} --output {NOTICES}", folder)
    uses = [(folder, folder) for folder in folders] + [(folders[0], ROOT / "crates" / "c")]
    found = [
        f"{folder.relative_to(ROOT) / NOTICES}, for {package.name}, {fault}"
        for folder, package in uses
        for fault in faults(folder, package)
    ]
    sys.exit("\n".join(found) or None)
