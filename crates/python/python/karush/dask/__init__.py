"""One kernel SVM, trained on rows that are spread over a Dask cluster, and its predictions."""

from ._fit import fit
from ._predict import decision_function, predict, predict_proba

__all__ = ["decision_function", "fit", "predict", "predict_proba"]
