"""A model that the command trained with a rule for missing cells follows it on a data frame."""

import pandas as pd
import pytest

import karush


def test_gaps_in_a_frame(command, tmp_path):
    table, model = tmp_path / "table.csv", tmp_path / "model.json"
    table.write_text("x,z,y\n1,0,no\n,1,yes\n2,0,no\n9,1,yes\n")
    frame = pd.read_csv(table)[["x", "z"]]
    command("train", "--missing", "mean", table, model)
    found = karush.load(model).decision_function(frame)
    assert found == pytest.approx(karush.load(model).decision_function(frame.fillna(4)))
    assert found == pytest.approx(karush.load(model).decision_function(frame.convert_dtypes()))
    blank, means = (pd.DataFrame({"x": [x], "z": [z]}) for x, z in [(None, None), (4, 0.5)])
    assert karush.load(model).decision_function(blank) == pytest.approx(
        karush.load(model).decision_function(means)
    )
    command("train", "--missing", "drop", table, model)
    with pytest.raises(ValueError, match="row 1: .* missing"):
        karush.load(model).predict(frame)
