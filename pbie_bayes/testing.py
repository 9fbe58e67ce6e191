"""An assertion for other libraries' test suites."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


def assert_agrees(model: "pm.Model", closed_form: object, **options: Any) -> "xr.DataTree":
    """Raise AssertionError, saying what is wrong, unless `verify` passes the closed form.

    The options are those of `verify`, whose result is returned. An inconclusive check fails too,
    since it has shown nothing. The seed is fixed unless you give one, so a test does not flicker.
    """
    __tracebackhide__ = True  # pytest then points to the caller's line
    from pbie_bayes.verification.check import verify

    result = verify(model, closed_form, **options)
    if result.attrs["verdict"] not in ("agrees", "approximates"):
        raise AssertionError(result.attrs["summary"])
    return result
