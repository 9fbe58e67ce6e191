"""A reliability table with optimal bins. For 0/1 outcomes the CRPS is the Brier score."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from pbie_bayes.binning.partition.selection import (
    canonical_order,
    cross_validated_partition,
    is_exact,
)
from pbie_bayes.inputs.settings import as_count
from pbie_bayes.metrics.forecasts import Forecasts


def optimal_reliability(
    y_true: ArrayLike, y_prob: ArrayLike, min_bin_size: int | None = None
) -> xr.Dataset:
    """Bins of the forecasts that minimise the leave-one-out Brier score; K by cross-validation.

    Each `bin` [`lower`, `upper`) has its `count` m, `mean_forecast` and `frequency` s/m, and the
    Venn pair `venn_lower` = s/(m + 1), `venn_upper` = (s + 1)/(m + 1): the frequency once one more
    row has joined with either outcome. The pair is not a confidence interval.

    A bin holds at least `min_bin_size` rows: by default √n, and at least 10. Smaller bins pick out
    chance runs of one outcome, which look like miscalibration.

    >>> table = optimal_reliability([0, 0, 1], [0.2, 0.3, 0.4])
    >>> table.venn_lower.item(), table.venn_upper.item()
    (0.25, 0.5)
    """
    rows = Forecasts.of(y_true, y_prob, None)
    least = max(10, int(np.sqrt(len(rows.y)))) if min_bin_size is None else min_bin_size
    min_size = as_count(least, "min_bin_size", 2)
    edges = np.array([-np.inf, np.inf])
    if len(rows.y) >= 2 * min_size:
        order = canonical_order(rows.p, rows.y)
        p, y = rows.p[order], rows.y[order]
        exact = is_exact(p, "auto" if len(p) <= 5000 else "candidates")
        edges = cross_validated_partition(p, y, 20, min_size, 5, exact=exact).edges
    pools = rows.pool(np.searchsorted(edges, rows.p, "right") - 1, len(edges) - 1)
    m, s = pools.weight, pools.events
    columns = {
        "lower": edges[:-1].clip(0, 1),
        "upper": edges[1:].clip(0, 1),
        "count": m.astype(np.intp),
        "mean_forecast": pools.expected / m,
        "frequency": s / m,
        "venn_lower": s / (m + 1),
        "venn_upper": (s + 1) / (m + 1),
    }
    return xr.Dataset({name: ("bin", v) for name, v in columns.items()}, {"bin": np.arange(len(m))})
