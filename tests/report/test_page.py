import base64
import re
from xml.etree import ElementTree

import pandas as pd

from pbie_bayes.plots.style import axes
from pbie_bayes.report.page import Details, Page, Section, Verdict, figure, render, table

MARKUP = '<script>"&{{ 1 }}'


def test_no_text_becomes_markup():
    blocks = [MARKUP, Details(MARKUP, [table(pd.DataFrame({MARKUP: [MARKUP]}), MARKUP)])]
    html = render(Page(MARKUP, MARKUP, [Verdict(MARKUP, MARKUP)], [Section(MARKUP, blocks)]))
    assert "<script" not in html
    assert html.count("&lt;script&gt;&#34;&amp;{{ 1 }}") == 11


def test_a_label_is_drawn_as_written():
    drawn = figure(lambda ax: axes(ax, title="$11-$25k \\frac <b> 東京\x1b"))
    svg = ElementTree.fromstring(base64.b64decode(drawn.uri.partition(",")[2]))
    assert "$11-$25k \\frac <b> 東京 " in svg.itertext()


def test_a_page_fetches_nothing_and_opens_with_its_verdicts():
    section = Section("Later", [figure(lambda ax: ax.plot([1, 2]))])
    html = render(Page("Title", "", [Verdict("refuted", "P2 is false.")], [section]))
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="(.*?)"', html)
    )
    assert html.index('class="badge bad">refuted') < html.index("Later")
