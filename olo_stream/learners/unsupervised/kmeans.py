"""Online k-means."""

from typing import Any, ClassVar, Literal

from river import base

from olo_stream.kernels.dense import kmeans
from olo_stream.kernels.rows import Floats

from ..base import Count, WideLearner
from ..base.dense import Dense


class KMeans(Dense, WideLearner, base.Clusterer):
    """Moves the nearest of `k` centres to the mean of its points. Missing numbers count as zero.

    A far point starts a cluster instead, where merging two others adds less to the squared distances (Ward's rule), so
    poor first points are soon undone. There is no bound: even the best centres in hindsight are NP-hard to find.

    MacQueen (1967), Some Methods for Classification and Analysis of Multivariate Observations.

    Examples
    --------
    >>> model = KMeans(k=2)
    >>> for x in (0, 1, 10, 11, 0, 10):
    ...     model.learn_one({"x": x})
    >>> [model.predict_one({"x": x}) for x in (2, 9)]
    [0, 1]
    """

    k: Count = 8
    loss: Literal["squared"] = "squared"

    guarantee = "compared with the best k centres in hindsight; no bound"
    _module: ClassVar[Any] = kmeans

    def _fresh(self) -> tuple[Floats, Floats]:
        table, shared = self._arrays(kmeans.SIZES + self.k * (1 + self._size))
        shared[kmeans.K] = self.k
        return table, shared

    def learn_one(self, x: dict[Any, Any]) -> None:
        keys, values = self.encoder.encode_one(x)
        self.play(keys, values, 0.0)

    def predict_one(self, x: dict[Any, Any]) -> int:
        keys, values = self.encoder.encode_one(x)
        self.play(keys, values)
        return self._answer[0].item(0)
