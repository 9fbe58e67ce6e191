import pandas as pd

from pbie_bayes.report.fragment import fragment
from pbie_bayes.report.page import Details, Verdict, table


def test_text_stays_text_in_every_block():
    text = "<b>"
    cells = table(pd.DataFrame({text: [text]}), text)
    html = fragment([text, Verdict("holds", text), Details(text, [cells])])
    assert html.count("&lt;b&gt;") == 6
    assert "<b>" not in html
    assert "badge good" in html
    assert "<html" not in html
