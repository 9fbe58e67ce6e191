import base64
import re
from xml.etree import ElementTree

import pandas as pd

from pbie_bayes.plots.style import axes
from pbie_bayes.report.page import (
    Details,
    Page,
    Section,
    Verdict,
    figure,
    fragment,
    render,
    side_by_side,
    table,
)

MARKUP = '<script>"&{{ 1 }}'


def test_no_text_becomes_markup():
    blocks = [MARKUP, Details(MARKUP, [table(pd.DataFrame({MARKUP: [MARKUP]}), MARKUP)])]
    html = render(Page(MARKUP, MARKUP, [Verdict(MARKUP, MARKUP)], [Section(MARKUP, blocks)]))
    assert "<script" not in html
    assert html.count("&lt;script&gt;&#34;&amp;{{ 1 }}") == 11


def test_a_label_is_drawn_as_written():
    drawn = figure(lambda ax: axes(ax, title="$11-$25k \\frac <b> 東京\x1b"), caption="")
    svg = ElementTree.fromstring(base64.b64decode(drawn.uri.partition(",")[2]))
    assert "$11-$25k \\frac <b> 東京 " in svg.itertext()


def test_a_page_fetches_nothing_and_opens_with_its_verdicts():
    section = Section("Later", [figure(lambda ax: ax.plot([1, 2]), caption="")])
    html = render(Page("Title", "", [Verdict("refuted", "P2 is false.")], [section]))
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="(.*?)"', html)
    )
    assert html.index('class="badge bad">refuted') < html.index("Later")


def test_an_answer_has_four_lines_and_never_folds_bad_news_before_good():
    labels = ["agrees", "holds", "passes", "reproduced", "inconclusive", "refuted"]
    html = render(Page("Title", "", [Verdict(label, "") for label in labels], []))
    answer, _, folded = html.partition("Further findings (2)")
    assert re.findall(r'class="badge \w+">(\w+)', answer) == [*labels[:2], *labels[4:]]
    assert re.findall(r'class="badge \w+">(\w+)', folded) == labels[2:4]


def test_a_figure_is_found_with_its_caption_and_drawn_only_when_shown():
    drawn = []

    def line(ax):
        drawn.append(ax.plot([1, 2]))

    blocks = [figure(axes, caption="Axes."), Details("More", [figure(line, caption="A line.")])]
    found = Page("Title", "", [], [Section("Later", blocks)]).figures(line)
    assert not drawn
    assert "<figcaption>A line.</figcaption>" in fragment(found)
    assert len(drawn) == len(found) == 1


def test_text_stays_text_in_a_fragment():
    text = "<b>"
    html = fragment([Verdict("holds", text), side_by_side({text: {text: Verdict(text, text)}})])
    assert html.count("&lt;b&gt;") == 5
    assert "<b>" not in html
    assert "<html" not in html
