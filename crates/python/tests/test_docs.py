"""The manual's Python examples print what their comments say, and its links lead somewhere."""

import re

import pytest


@pytest.mark.parametrize(
    "page",
    [
        "crates/python/README.md",
        "docs/reference/batches.md",
        "docs/reference/changes.md",
        "docs/reference/cluster.md",
        "docs/reference/control.md",
        "docs/reference/estimators.md",
        "docs/reference/plug-ins.md",
        "docs/python.md",
        "docs/reference/python.md",
    ],
)
def test_examples(page, root, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text = (root / page).read_text(encoding="utf-8")
    code = "".join(re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    exec(code, {})
    promised = re.findall(r"^ *print\(.*\)  # (.*)", code, re.MULTILINE)
    assert promised, "no example says what it prints"
    printed = capsys.readouterr().out.splitlines()
    assert [line for line in promised if line not in printed] == []


def test_links(root):
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    broken = []
    for page in [*root.glob("*.md"), *root.glob("docs/**/*.md"), root / "data/README.md"]:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text(encoding="utf-8")):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []
