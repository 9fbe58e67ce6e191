"""The definitions, computed the slow way in exact fractions."""

from fractions import Fraction
from itertools import combinations, pairwise

import pytest


class BruteForce:
    @staticmethod
    def crps(sample, y):
        """∫ (F(t) - [y ≤ t])² dt for the sample's ECDF, step by step."""
        steps = sorted({*sample, y})
        return sum(
            (b - a) * (Fraction(sum(v <= a for v in sample), len(sample)) - (y <= a)) ** 2
            for a, b in pairwise(steps)
        )

    @classmethod
    def loo_crps(cls, points):
        return [cls.crps(points[:j] + points[j + 1 :], y) for j, y in enumerate(points)]

    @staticmethod
    def knn(points, k):
        return [sorted(abs(y - other) for other in points)[k] for y in points]

    @classmethod
    def best_cost(cls, x, y, n_bins, min_size):
        """The least total LOO-CRPS over all partitions, or None if there is none."""
        costs = []
        for cuts in combinations(sorted(set(x))[1:], n_bins - 1):
            bins = [
                [v for u, v in zip(x, y, strict=True) if low <= u < high]
                for low, high in pairwise([min(x), *cuts, max(x) + 1])
            ]
            if min(map(len, bins)) >= min_size:
                costs.append(sum(sum(cls.loo_crps(points)) for points in bins))
        return min(costs, default=None)

    @staticmethod
    def counts(scores):
        """Rows at least as strange as the last point, and strictly stranger."""
        *rows, own = scores
        return sum(s >= own for s in rows), sum(s > own for s in rows)


@pytest.fixture(scope="session")
def brute():
    return BruteForce
