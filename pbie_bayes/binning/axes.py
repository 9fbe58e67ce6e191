"""Reduce several features to one axis: a prediction of y, kept in plain arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pbie_bayes.binning.kernels import kernel
from pbie_bayes.binning.partition.selection import canonical_order
from pbie_bayes.inputs.arrays import Floats, Ints
from pbie_bayes.results.storable import storable

N_TREES = 32
"""Trees in each of a blend's two forests."""

TREE_ROWS = 20_000
"""The most rows drawn for one tree, which bounds its size."""


@storable("linear-axis")
@dataclass(frozen=True)
class Linear:
    """intercept + features · slopes."""

    intercept: float
    slopes: Floats

    def predict(self, features: Floats) -> Floats:
        """One value per row, the same whatever other rows come with it."""
        return self.intercept + np.einsum("ij,j->i", features, self.slopes)


@storable("blend-axis")
@dataclass(frozen=True)
class Blend:
    """A linear part plus a sum of trees, whose nodes lie end to end from each of `roots`."""

    linear: Linear
    roots: Ints
    feature: np.ndarray
    """What each node tests; negative at a leaf."""
    value: Floats
    """A node's threshold, or a leaf's contribution."""
    right: np.ndarray
    """Nodes from a node to its right child. Its left child is the next node."""

    def predict(self, features: Floats) -> Floats:
        """One value per row."""
        single = np.array(features.clip(-1e38, 1e38), np.float32, order="C")
        trees = _sum_trees(single, self.roots, self.feature, self.value, self.right)
        return self.linear.predict(features) + trees


def row_order(features: Floats, y: Floats) -> Ints:
    """An order of the rows that does not depend on the one they came in; by x, for one column."""
    if features.shape[1] == 1:
        return canonical_order(features[:, 0], y)
    mix = np.random.default_rng(0).standard_normal(features.shape[1:])
    return canonical_order(Linear(0.0, mix).predict(features), y)


def fit_linear(features: Floats, y: Floats) -> tuple[Linear, Floats]:
    """Ridge regression with the penalty of least leave-one-out error, and its LOO predictions."""
    centre, level = features.mean(axis=0), y.mean()
    U, s, Vt = np.linalg.svd(features - centre, full_matrices=False)
    shrink = s**2 / (s**2 + len(y) * np.logspace(2, -6, 17)[:, None])
    projection = U.T @ (y - level)
    leverage = 1 / len(y) + shrink @ (U**2).T
    errors = (y - level - (shrink * projection) @ U.T) / np.maximum(1 - leverage, 1e-9)
    best = np.argmin((errors**2).sum(axis=1))
    slopes = (shrink[best] * projection / np.maximum(s, 1e-150)) @ Vt
    return Linear(float(level - centre @ slopes), slopes), y - errors[best]


def fit_blend(features: Floats, y: Floats, rng: np.random.Generator) -> tuple[Blend, Floats]:
    """Blend ridge regression, extra trees, and ridge with extra trees on its residuals.

    The weights are stacked on out-of-sample predictions, which are returned with the blend:
    leave-one-out for the ridge and out of bag for the trees.
    """
    from scipy.optimize import nnls

    level, unit = y.mean(), y.std() or 1.0
    if features.shape[1] == 0:
        features = np.zeros((len(y), 1))
    linear, left_out = fit_linear(features, y)
    single = np.array(features, np.float32, order="C")
    plain, plain_oob = _grow(single, (y - level) / unit, rng)
    boosted, boosted_oob = _grow(single, (y - left_out) / unit, rng)
    ridge = (left_out - level) / unit
    errors = (
        np.column_stack([ridge, plain_oob, ridge + boosted_oob]) - ((y - level) / unit)[:, None]
    )
    # Least squares over the simplex is this one, rescaled to sum to 1.
    weights = nnls(np.vstack([errors / np.sqrt(len(y)), np.ones(3)]), np.append(0 * y, 1))[0]
    weights /= weights.sum()

    share = weights[0] + weights[2]
    scales = [unit * weights[1] / N_TREES] * N_TREES + [unit * weights[2] / N_TREES] * N_TREES
    nodes = [_export(tree, scale) for tree, scale in zip(plain + boosted, scales, strict=True)]
    feature, value, right = map(np.concatenate, zip(*nodes, strict=True))
    roots = np.cumsum([0] + [len(part) for part, _, _ in nodes[:-1]])
    linear = Linear(float(level + share * (linear.intercept - level)), share * linear.slopes)
    return Blend(linear, roots, feature, value, right), y + unit * errors @ weights


def _grow(single: np.ndarray, y: Floats, rng: np.random.Generator) -> tuple[list[Any], Floats]:
    """Extra trees on subsamples, and each row's mean prediction by those that never saw it."""
    from sklearn.tree import ExtraTreeRegressor

    n, trees = len(y), []
    totals, votes = np.zeros(n), np.zeros(n)
    state = np.random.RandomState(rng.integers(2**32))
    for _ in range(N_TREES):
        seen, unseen = np.split(rng.permutation(n), [min(-(-2 * n // 3), n - 1, TREE_ROWS)])
        leaf = 1 + len(seen) // 4000
        learner = ExtraTreeRegressor(min_samples_leaf=leaf, max_features=0.7, random_state=state)
        trees.append(learner.fit(single[seen], y[seen], check_input=False).tree_)
        totals[unseen] += trees[-1].predict(single[unseen]).ravel()
        votes[unseen] += 1
    return trees, totals / votes.clip(1)


def _export(tree: Any, scale: float) -> tuple[np.ndarray, Floats, np.ndarray]:
    """scikit-learn grows depth first, so a node's left child directly follows it."""
    value = np.where(tree.feature < 0, scale * tree.value.ravel(), tree.threshold)
    right = tree.children_right - np.arange(tree.node_count)
    return tree.feature.astype(np.int16), value, right.astype(np.int32)


@kernel
def _sum_trees(
    single: np.ndarray, roots: Ints, feature: np.ndarray, value: Floats, right: np.ndarray
) -> Floats:
    totals = np.zeros(len(single))
    for root in roots:
        for row in range(len(single)):
            node = root
            while feature[node] >= 0:
                node += 1 if single[row, feature[node]] <= value[node] else right[node]
            totals[row] += value[node]
    return totals
