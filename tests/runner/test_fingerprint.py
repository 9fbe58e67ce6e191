import os
import subprocess
import sys
import threading
from functools import partial

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from pbie_bayes.inputs.errors import InputError
from pbie_bayes.runner.fingerprint import fingerprint

SOURCE = """
from sklearn.base import BaseEstimator
SHRINK = 0.5
def helper(p, power=1):
    return p if p in {"a", "b", "c"} else helper(p ** power * SHRINK)
class Mine(BaseEstimator):
    floor = 0.1
    def fit(self, X, y, sample_weight=None):
        return super().fit(X, y)
    @property
    def rate(self):
        return helper(0.25)
"""


def users_model(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace["Mine"]()


@pytest.mark.parametrize(
    "edit", [("0.5", "0.6"), ("0.1", "0.2"), ("0.25", "0.3"), ("power=1", "power=2"), ("**", "+")]
)
def test_any_edit_to_the_users_code_shows(edit):
    before = fingerprint(users_model(SOURCE))
    assert fingerprint(users_model(SOURCE)) == before
    assert fingerprint(users_model(SOURCE.replace(*edit))) != before


def test_another_process_gets_the_same_digest():
    script = f"{SOURCE}\nimport pbie_bayes.runner.fingerprint as f; print(f.fingerprint(Mine()))"
    printed = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": "1"}, text=True
    )
    assert printed.strip() == fingerprint(users_model(SOURCE))


@pytest.mark.parametrize(
    "make",
    [
        lambda k: LogisticRegression(tol=k),
        lambda k: pd.DataFrame({"a": ["x"], "b": [k]}),
        lambda k: partial(pow, k),
        lambda k: lambda: k,
    ],
)
def test_settings_are_known_by_their_content(make):
    assert fingerprint(make(1)) == fingerprint(make(1)) != fingerprint(make(2))


def test_what_has_no_content_to_hash_is_refused():
    with pytest.raises(InputError, match="no cache"):
        fingerprint(threading.Lock())
