"""`plot`, and the picture that it returns."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

import karush

X = np.random.default_rng(0).normal(size=(60, 3))
Y = (X[:, 0] > 0).astype(int)


def texts(picture):
    """Fails unless the picture is well-formed XML."""
    root = ElementTree.fromstring(picture._repr_svg_())
    return ["".join(text.itertext()) for text in root.findall(".//{*}text")]


@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.parametrize(
    "name", ["SVC", "NuSVC", "LinearSVC", "OneClassSVM", "SVR", "NuSVR", "LinearSVR"]
)
def test_every_estimator_has_a_picture(name, width):
    rows = X[:, :width]
    fitted = getattr(karush, name)().fit(rows, Y)
    views = ["curve", "predictions", "predictions"]
    if "SVR" not in name:
        views = ["boundary", "boundary", "margins"]
    picture = fitted.plot(rows, Y)
    assert picture.view == views[width - 1]
    assert any("60 rows" in text for text in texts(picture))
    assert fitted.plot(sparse.csr_array(rows), Y).svg == picture.svg
    assert fitted.plot(rows, Y, margins=True).view == "margins"


def test_names_of_columns_and_classes_stay_text():
    frame = pd.DataFrame(X[:, :2], columns=["<script>", 'R&D "x"'])
    names = np.array(["</text>", "a\0b"])[Y]
    found = texts(karush.SVC().fit(frame, names).plot(frame, names))
    assert {"<script>", 'R&D "x"', "</text>", "a b"} <= set(found)
    column, price = frame[["<script>"]], pd.Series(X[:, 2], name="price")
    assert "price" in texts(karush.SVR().fit(column, price).plot(column, price))


def test_a_linear_estimator_is_drawn_with_its_current_weights():
    fitted = karush.LinearSVC().fit(X[:, :2], Y)
    fitted.coef_, fitted.intercept_ = np.array([[2.0, -1.0]]), np.array([0.5])
    svg = fitted.plot(X[:, :2]).svg
    assert "w = (2, -1), b = 0.5" in svg
    assert "support vector" not in svg


def test_a_callable_kernel_has_only_margins():
    fitted = karush.SVC(kernel=lambda a, b: a @ b.T).fit(X[:, :2], Y)
    assert fitted.plot(X[:, :2], Y).view == "margins"


def test_a_failed_save_leaves_the_old_file(tmp_path):
    picture = karush.SVC().fit(X, Y).plot(X, Y)
    picture.save(tmp_path / "p.svg")
    assert (tmp_path / "p.svg").read_text(encoding="utf-8") == picture.svg
    (tmp_path / "p.png").write_text("old")
    with pytest.raises(ValueError, match="SVG"):
        picture.save(tmp_path / "p.png")
    assert (tmp_path / "p.png").read_text() == "old"
    with pytest.raises(FileNotFoundError):
        picture.save(tmp_path / "absent" / "p.svg")


def test_bad_input_is_refused():
    with pytest.raises(NotFittedError):
        karush.SVC().plot(X, Y)
    fitted = karush.SVC().fit(X, Y)
    with pytest.raises(ValueError, match="needs labels"):
        fitted.plot(X)
    with pytest.raises(ValueError, match="59 labels for 60 rows"):
        fitted.plot(X, Y[1:])
    with pytest.raises(ValueError, match="features"):
        fitted.plot(X[:, :2], Y)
    with pytest.raises(ValueError, match="too large"):
        karush.SVC().fit(X[:, :1], Y).plot([[-1e308], [1e308]])
