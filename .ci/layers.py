"""Fails on an import that runs upwards.

A crate's `lib.rs` declares its modules from the lowest layer to the highest, and a module may name
only itself and those declared before it.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

CRATES = Path(__file__).parent.parent / "crates"


def upward_imports(source: Path) -> Iterator[str]:
    root = (source / "lib.rs").read_text()
    layers = re.findall(r"^(?:pub )?mod (\w+);", root, re.MULTILINE)
    home = {layer: layer for layer in layers}
    for layer, names in re.findall(r"^pub use (\w+)::([^;]+);", root, re.MULTILINE):
        home |= dict.fromkeys(re.findall(r"\w+", names), layer)
    for file in sorted(source.rglob("*.rs")):
        parts = file.relative_to(source).with_suffix("").parts
        if parts[0] not in layers:
            continue
        code = re.sub(r"//.*", "", file.read_text()).split("#[cfg(test)]\nmod tests {")[0]
        depth = len(parts) - (parts[-1] == "mod")
        to_root = rf"(?:crate::|(?<!:)(?:super::){{{depth}}})"
        for path in re.findall(to_root + r"(\w+|\{[^;]*\})", code):
            for name in re.findall(r"(?<![:\w])\w+", path):
                if home.get(name) in layers[layers.index(parts[0]) + 1 :]:
                    yield f"{file.relative_to(CRATES)} imports {name} from a higher layer"


if __name__ == "__main__":
    faults = [fault for crate in ("qp", "svm") for fault in upward_imports(CRATES / crate / "src")]
    sys.exit("\n".join(faults) or None)
