"""`PBIEClassifier.partial_fit`: score new rows, learn them, and now and then fit afresh."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pbie_bayes.forecast.online.bank import Bank
from pbie_bayes.forecast.online.mixing import follow_record, new_errors
from pbie_bayes.forecast.online.stream import Stream, read_batch
from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.streaming.window import KEPT_ROWS, Window

if TYPE_CHECKING:
    from pbie_bayes.forecast.default.classifier import PBIEClassifier

REFIT_SHARE = 0.15
"""The model is refitted once the new rows come to this share of the earlier ones."""

_EVEN = np.array([0.5, 0.5])


def learn_rows(model: PBIEClassifier, X: Any, y: Any, classes: Any, sample_weight: Any) -> None:
    """Move a fitted model on by some rows. An error leaves it as it was."""
    stream, n_rows = model.stream_, model.n_rows_
    new = read_batch(model, X, y, classes, sample_weight)
    fitted, standing, doubts, trust = _hear(model, new)
    drift = stream.drifting(new.rows, fitted)
    new = new.assign(fitted=fitted, forecast=drift.mixed(fitted) if drift else fitted, trust=trust)
    history, window, first = stream.recorded(new)
    bank, refitted = stream.bank, None
    if due := history.is_due(REFIT_SHARE):
        doubled = history.waiting > history.fitted_rows
        history, refitted, dropped, kept = history.refit(window, lambda w: _fit(model, w), _gain)
        if refitted is not None and doubled:  # the logged forecasts were a far weaker model's
            kept = kept.assign(fitted=refitted.held_out_["p_final"][-len(kept) :])
            history, bank = replace(history, window=kept), None
    if due and (bank is None or n_rows + len(new) <= KEPT_ROWS):
        bank = Bank.start(kept)
    else:
        bank = Bank.start(window) if bank is None else bank.learn(window, first, len(new))
        bank = bank.forget(dropped, kept) if due else bank

    if refitted is not None:
        vars(model).update(vars(refitted))
    model.schema_, model.n_rows_, model.standing_ = new.rows.schema, n_rows + len(new), standing
    model.stream_ = Stream(history, bank, doubts)
    if new.rows.time is not None:
        model.t_latest_ = float(window["time"][-1])


def _hear(model: PBIEClassifier, new: Window) -> tuple[Floats, Floats, Floats, Floats]:
    """The fitted model's forecasts; the experts' new standing and doubts; and the standing by row.

    An expert's standing is the weight of the forecast with them against the forecast without.
    """
    standing, y = model.standing_, new["y"]
    doubts = new_errors(len(standing)) if model.stream_.doubts is None else model.stream_.doubts
    if not len(standing):
        return (
            model._fitted_probability(new.rows, standing[None])[0],
            standing,
            doubts,
            new.rows.reports,
        )
    alone = np.eye(len(standing), dtype=bool)
    trials = np.vstack([standing, np.where(alone, 1, standing), np.where(alone, 0, standing)])
    p = model._fitted_probability(new.rows, trials)
    given = np.abs(p[1:] + (y - 1)).reshape(2, len(standing), -1).T.copy()
    weights, doubts = np.column_stack([standing, 1 - standing]), doubts.copy()
    trust = follow_record(weights, doubts, _EVEN, given, y, new["weight"])
    return p[0], weights[:, 0].copy(), doubts, trust


def _fit(model: PBIEClassifier, window: Window) -> PBIEClassifier:
    if np.ptp(window["y"]) == 0:
        raise InputError("these rows are all of one class")
    fresh = copy(model)
    fresh.schema_ = window.rows.schema
    fresh._fit_rows(window.rows, window["y"], window.sample_weight)
    held_out = fresh.held_out_["p_final"]
    fresh.held_out_["p_final"] = np.where(np.isnan(held_out), window["fitted"], held_out)
    return fresh


def _gain(challenger: PBIEClassifier, rows: Window) -> Floats:
    """How much lower its squared error is than the logged forecast's."""
    p = challenger._fitted_probability(rows.rows, challenger.standing_[None])[0]
    return (rows["fitted"] - rows["y"]) ** 2 - (p - rows["y"]) ** 2
