"""The Python examples in the documentation run, and print what their comments say."""

import re

import pytest


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "crates/python/README.md",
        "docs/batches.md",
        "docs/changes.md",
        "docs/cluster.md",
        "docs/control.md",
        "docs/estimators.md",
        "docs/plug-ins.md",
        "docs/python.md",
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
