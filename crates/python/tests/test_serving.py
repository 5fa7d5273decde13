"""One model gives one answer in the command, in Rust and in Python."""

import csv
import json
import pickle
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import karush

# Columns of text, most of which pandas reads as something else: gaps, numbers or truth values.
CATEGORIES = {
    "veneer": ["None", "Brick", "Stone", "stone"],
    "region": ["NA", "EU", "Asia"],
    "shop": ["", "Zürich", "ZÜRICH", " Basel", "St. Gallen, Ost"],
    "code": ["007", "010", "12", ""],
    "grade": ["1.50", "2.25", "3"],
    "member": ["TRUE", "FALSE", ""],
    "paid": ["true", "false"],
    "sound": ["bed", "bEd", "?"],
    "account": ["9007199254740993", "9007199254740992", "5"],
}
MACHINES = {
    "text": ["-s", 0, "-c", 10],
    "number": ["-s", 1, "-n", 0.3],
    "quantity": ["-s", 3],
    "outlier": ["-s", 2, "--no-label"],
}


@pytest.fixture(scope="session")
def serve(root):
    """Predicts records in Rust, with the example of that name."""
    build = ["cargo", "build", "--release", "--locked", "--example", "serve"]
    subprocess.run(build, cwd=root, check=True)

    def run(model, records):
        requests = "".join(json.dumps(record) + "\n" for record in records)
        program = [root / "target/release/examples/serve", model]
        done = subprocess.run(program, input=requests.encode(), capture_output=True, check=True)
        return [json.loads(line)["label"] for line in done.stdout.splitlines()]

    return run


def messy_records(rng, rows, text_columns, gaps, label):
    records = []
    for row in range(rows):
        size, hours = rng.normal(), rng.normal()
        record = {"id": f"P-{row}", "size": f"{size:.3f}", "run hours": f"{5e3 + 1e3 * hours:.0f}"}
        if gaps and rng.random() < 0.2:
            record[str(rng.choice(["size", "run hours"]))] = str(rng.choice(["", "NA", "?", "-"]))
        picks = {name: rng.integers(len(CATEGORIES[name])) for name in text_columns}
        record |= {name: CATEGORIES[name][pick] for name, pick in picks.items()}
        value = size + hours + sum(pick % 2 - 0.5 for pick in picks.values())
        labels = {
            "text": ["low", "mid", "très haut"][np.digitize(value, [-0.7, 0.7])],
            "number": "7" if value > 0 else "-2",
            "quantity": f"{value:.4f}",
        }
        records.append(record | ({"y": labels[label]} if label in labels else {}))
    return records


def write(path, records, names):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, names)
        writer.writeheader()
        writer.writerows(records)


@pytest.mark.filterwarnings("ignore:.*taken for the category")
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("label", MACHINES)
def test_messy_tables_get_the_same_answers_everywhere(label, seed, command, serve, tmp_path):
    rng = np.random.default_rng([seed, len(label)])
    text = [str(name) for name in rng.permutation(list(CATEGORIES))[: [0, 9, 9, 5, 3, 1][seed]]]
    gaps, scale = seed % 2, seed % 3 < 2
    training, new = (messy_records(rng, rows, text, gaps, label) for rows in (80, 30))
    old_table, new_table, model = (tmp_path / name for name in ("old.csv", "new.csv", "m.json"))
    write(old_table, training, list(training[0]))
    write(new_table, new, [str(name) for name in rng.permutation(list(new[0]))])
    options = [*MACHINES[label], "--ignore", "id", *(["--text", ",".join(text)] if text else [])]
    options += ["--missing", "mean"] * gaps + (["--scale"] if scale else ["-g", 1e-6])
    command("train", *options, old_table, model)

    report = command("predict", "--decision-values", new_table, model)
    expected, loaded = report["predictions"], karush.load(model)
    assert len(set(expected)) > 1
    frame = pd.read_csv(new_table)
    typed = frame.astype(object).where(frame.notna(), None).to_dict("records")
    assert serve(model, new) == expected
    # JSON's numbers are doubles, which cannot tell the accounts apart.
    typed = [row | ({"account": str(row["account"])} if "account" in row else {}) for row in typed]
    assert serve(model, typed) == expected
    for X in (frame, frame.convert_dtypes(), pd.read_csv(new_table, keep_default_na=False)):
        assert loaded.predict(X).tolist() == expected
    if label in ("number", "outlier"):
        values = pickle.loads(pickle.dumps(loaded)).decision_function(frame)
        assert_array_equal(values, np.ravel(report["decision_values"]))


def test_a_category_that_pandas_reads_as_a_gap(root, command, tmp_path):
    table, model = tmp_path / "d.csv", tmp_path / "m.json"
    table.write_text("veneer,price\nNone,100\nBrick,200\n")
    command("train", "-s", 3, "-t", 0, "-c", 1000, table, model)
    with pytest.warns(UserWarning, match='taken for the category "None"'):
        assert_allclose(karush.load(model).predict(pd.read_csv(table)), [100, 200], atol=1)

    # This table has empty cells too.
    table = root / "crates/cli/tests/command/files/faults/veneer.csv"
    command("train", "-s", 3, "-t", 0, "-c", 1000, table, model)
    with pytest.raises(ValueError, match="row 0: .*keep_default_na=False"):
        karush.load(model).predict(pd.read_csv(table))
    frame = pd.read_csv(table, keep_default_na=False)
    assert_allclose(karush.load(model).predict(frame), frame["price"], atol=1)


def test_other_forms_of_a_tables_rows(command, tmp_path):
    table, path = tmp_path / "d.csv", tmp_path / "m.json"
    rows = "1,red,101\n3,blue,3\n5,red,105\n7,blue,7\n"
    options = ["-s", 3, "-t", 0, "-c", 1e5, "-p", 0, "--scale", "--missing", "mean"]
    table.write_text(rows)
    command("train", *options, table, path)
    frame = pd.read_csv(table, header=None)
    for X in (frame, frame[[0, 1]]):
        assert_allclose(karush.load(path).predict(X), [101, 3, 105, 7], atol=1e-3)

    table.write_text("size,colour,price\n" + rows)
    command("train", *options, table, path)
    model = karush.load(path)
    encoded = pd.DataFrame([[2, 0, 1], [np.nan, 1, 0]], columns=model.feature_names_in_)
    assert_allclose(model.predict(encoded), [102, 4], atol=1e-3)
    with pytest.raises(ValueError, match='no column "colour"'):
        model.predict(pd.DataFrame({"size": [1]}))
    long = pd.DataFrame({"size": [1] * 5000 + ["big"], "colour": "red"})
    with pytest.raises(ValueError, match='row 5000: the column "size" holds "big"'):
        model.predict(long)
    with pytest.warns(UserWarning, match="never saw") as caught:
        model.predict(long[:-1].assign(colour="green"))
    assert len(caught) == 1


def test_only_a_loaded_model_takes_columns_in_any_order(tmp_path):
    X = pd.DataFrame({"a": [0.0, 1], "b": [5.0, 3]})
    model = karush.SVC().fit(X, [0, 1])
    model.save(tmp_path / "m.json")
    assert karush.load(tmp_path / "m.json").predict(X[["b", "a"]]).tolist() == [0, 1]
    with pytest.raises(ValueError, match="same order"):
        model.predict(X[["b", "a"]])


def test_codes_in_a_frame_without_names_are_categories(command, tmp_path):
    table, path = tmp_path / "d.csv", tmp_path / "m.json"
    table.write_text("1,1,100\n2,1,200\n1,2,100\n2,2,200\n")
    command("train", "-s", 3, "-t", 0, "-c", 1000, "--no-header", "--text", 1, table, path)
    frame = pd.read_csv(table, header=None)
    assert_allclose(karush.load(path).predict(frame), frame[2], atol=0.2)


def test_a_comma_that_could_mean_two_things_is_refused(command, tmp_path):
    table, path = tmp_path / "d.csv", tmp_path / "m.json"
    table.write_text("a;y\n1,5;1,5\n20,5;20,5\n5,5;5,5\n")
    command("train", "-s", 3, "-t", 0, "-c", 1000, table, path)
    table.write_text("a\n1,500\n7,250\n")
    with pytest.raises(ValueError, match="decimals or thousands"):
        karush.load(path).predict(pd.read_csv(table, sep=";"))
    frame = pd.read_csv(table, sep=";", decimal=",")
    assert_allclose(karush.load(path).predict(frame), [1.5, 7.25], atol=0.2)


def test_a_kernel_machines_parts_stay_read_only_in_a_pickle(iris):
    model = karush.SVC(probability=True).fit(*iris)
    names = ["intercept_", "support_", "n_support_", "probA_", "probB_"]
    before = [getattr(model, name) for name in names]
    for copy in (model, pickle.loads(pickle.dumps(model))):
        for name, values in zip(names, before, strict=True):
            assert_array_equal(getattr(copy, name), values)
            with pytest.raises(ValueError, match="read-only"):
                getattr(copy, name)[0] += 1
