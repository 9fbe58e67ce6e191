"""Tick labels that read as people write them."""

from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator, ScalarFormatter


def date_ticks(axis: Axis) -> None:
    """For dates, or days since 1970, from which matplotlib counts too."""
    locator = AutoDateLocator(minticks=3, maxticks=8)
    axis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))


def amount_ticks(axis: Axis) -> None:
    """3,000,000 where matplotlib would write 3 under a factor of 1e6. Call it after drawing."""
    low, high = axis.get_view_interval()
    largest = max(abs(low), abs(high))
    if 1e4 <= largest < 1e15:
        axis.set_major_formatter("{x:,.15g}")
        if axis.axis_name == "x":  # type: ignore[attr-defined]
            axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    else:
        axis.set_major_formatter(ScalarFormatter(useOffset=False))
