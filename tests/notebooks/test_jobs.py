import os
import runpy
import signal
from functools import partial
from pathlib import Path

import pytest

Job = runpy.run_path(Path(__file__).parents[2] / "notebooks" / "parts" / "jobs.py")["Job"]


@pytest.mark.parametrize(
    ("call", "result", "error"),
    [
        (partial(pow, 2, 10), 1024, None),
        (partial(float, "x"), None, "could not convert"),
        (partial(os._exit, 1), None, "ended without an answer"),
    ],
)
def test_a_job_ends_with_its_result_or_the_reason_for_none(call, result, error):
    job = Job(call, "")
    job.ended.wait()
    assert job.result == result
    assert error in job.error if error else job.error is None


def test_stopping_ends_a_call_that_would_never_return():
    job = Job(signal.pause, "")
    job.stop()
    job.ended.wait()
    assert (job.result, job.error) == (None, None)
