"""A report's blocks as HTML for another page, such as an app. Every string stays text."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import jinja2

from pbie_bayes.report.page import TONES, Block, Page


def fragment(blocks: Sequence[Block]) -> str:
    """The blocks in the markup that a report gives them, with no styles.

    >>> print(*fragment(["x < y"]).split())
    <div class="blocks"> <p>x &lt; y</p> </div>
    """
    return str(_macros().blocks(blocks))


@cache
def _macros() -> Any:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pbie_bayes.report"), autoescape=True
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    empty = {"page": Page("", "", [], []), "tones": TONES, "record": {}, "versions": {}}
    return environment.get_template("page.html").make_module(empty)
