"""The states of the regressors that were stored in format 1."""

from collections.abc import Callable

from pbie_bayes.inputs.arrays import State

MIGRATIONS: dict[str, Callable[[State], State]] = {}
