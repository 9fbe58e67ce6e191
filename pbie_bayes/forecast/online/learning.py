"""`PBIEClassifier.partial_fit`: score new rows, learn them, and now and then fit afresh."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pbie_bayes.forecast.default.mixture import synthesis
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

WINNING_NATS = 5.0
"""A fit to few rows beats a sound fit to many by this much less than 1% of the time."""

_EVEN = np.array([0.5, 0.5])


def learn_rows(model: PBIEClassifier, X: Any, y: Any, classes: Any, sample_weight: Any) -> None:
    """Move a fitted model on by some rows. An error leaves it as it was."""
    stream, n_rows = model.stream_, model.n_rows_
    new = read_batch(model, X, y, classes, sample_weight)
    mixture = stream.memo.recall(new.rows, lambda: model._mixture(new.rows))
    said = mixture.parts | synthesis(mixture.parts)
    new = new.assign(fitted=said["psi_post"], forecast=said["p_final"])
    new, standing, doubts = _hear(model, new, said["psi_adj"])
    history, window, first = stream.recorded(new)
    bank, past, refitted = stream.bank, stream.history.window, None
    if past is None:
        bank = Bank.start(window) if bank is None else bank.learn(window, first, 0)
    else:
        bank = (bank or Bank.start(past)).learn(window, first, len(past))
    if history.is_due(REFIT_SHARE):
        doubled = history.waiting > history.fitted_rows
        history, refitted, dropped, kept = history.refit(window, lambda w: _fit(model, w), _wins)
        if refitted is not None and doubled:  # the logged forecasts were a far weaker model's
            kept = kept.assign(fitted=refitted.held_out_["p_final"][-len(kept) :])
            history = replace(history, window=kept)
        afresh = (refitted is not None and doubled) or n_rows + len(new) <= KEPT_ROWS
        bank = Bank.start(kept) if afresh else bank.forget(dropped, kept)

    if refitted is not None:
        model.__dict__.update(vars(refitted))
    model.schema_, model.n_rows_, model.standing_ = new.rows.schema, n_rows + len(new), standing
    model.stream_ = Stream(history, bank, doubts)
    if new.rows.time is not None:
        model.t_latest_ = float(window["time"][-1])


def _hear(model: PBIEClassifier, new: Window, psi: Floats) -> tuple[Window, Floats, Floats]:
    """The rows with each expert's `standing` and `pull`, and the experts' new standing and doubts.

    The forecast with an expert is weighed against the forecast without them. Their standing is
    twice that weight, and at most 1: they keep their whole say while they are likelier to help.
    """
    standing, y, fitted, none = model.standing_, new["y"], new["fitted"], new.rows.reports
    if not len(standing):
        return new.assign(standing=none, pull=none), standing, np.empty((0, 5))
    if len(standing) == 1 and standing[0] > 0:  # the forecast is linear in a lone standing
        p = np.array([(psi + (fitted - psi) / standing).clip(0, 1), psi])
    else:
        alone = np.eye(len(standing), dtype=bool)
        trials = np.vstack([np.where(alone, 1, standing), np.where(alone, 0, standing)])
        p = model._fitted_probability(new.rows, trials)
    p = p.reshape(2, len(standing), -1).T
    doubts = model.stream_.doubts
    if doubts is None:
        doubts = np.column_stack([standing, 1 - standing, new_errors(len(standing))])
    weights, errors = doubts[:, :2].copy(), doubts[:, 2:].copy()
    given = np.abs(p + (y - 1)[:, None, None]).copy()
    by_row = np.minimum(
        2 * follow_record(weights, errors, _EVEN, given, y, new["weight"], eta=1.0), 1
    )
    new = new.assign(standing=by_row, pull=np.abs(fitted[:, None] - p[:, :, 1]))
    return new, by_row[-1].copy(), np.hstack([weights, errors])


def _fit(model: PBIEClassifier, window: Window) -> PBIEClassifier:
    if np.ptp(window["y"]) == 0:
        raise InputError("these rows are all of one class")
    fresh = copy(model)
    fresh.schema_ = window.rows.schema
    fresh._fit_rows(window.rows, window["y"], window.sample_weight)
    held_out = fresh.held_out_["p_final"]
    fresh.held_out_["p_final"] = np.where(np.isnan(held_out), window["fitted"], held_out)
    return fresh


def _wins(challenger: PBIEClassifier, rows: Window) -> bool:
    """Whether it has a clearly better log score than the logged forecasts."""
    p = challenger._fitted_probability(rows.rows, challenger.standing_[None])[0]
    own, logged = np.log(np.abs(np.array([p, rows["fitted"]]) + (rows["y"] - 1)) + 1e-9).sum(axis=1)
    return bool(own > logged + WINNING_NATS)
