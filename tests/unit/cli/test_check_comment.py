import re

from markdown_it import MarkdownIt

from headwater.cli.output.comment import as_comment
from tests.support.check_reports import change, failed_report


def rendered(*changes, **more):
    comment = as_comment(failed_report(*changes, **more))
    return comment, MarkdownIt("commonmark").enable("table").render(comment)


def test_users_text_stays_text():
    text = "`a|b\\| ``\n# @everyone <img src=x> [c](d) *e* </details> #12`"
    _, html = rendered(change(text), change(text, breaking=False), notes=[f"Of {text}"], baseline=[text])
    assert (html.count("<td>"), html.count("</details>")) == (4, 1)
    assert not re.search("@|#|<img|<a |<em>|<h1>|`", re.sub("<code>.*?</code>", "", html))
    assert html.count("@everyone &lt;img") == 15


def test_a_long_report_is_cut_and_says_so():
    breaking = [change(f"{'é' * 50}{n}") for n in range(2000)]
    harmless = change("x", breaking=False).model_copy(update={"hits": []})
    comment, html = rendered(*breaking, *[harmless] * 50, notes=["n " * 5000] * 100)
    assert 55_000 < len(comment.encode()) < 65_536
    left_out = int(re.search(r"(\d+) more breaking changes did not fit", comment)[1])
    assert html.count("<tr>") - 1 + left_out == 2000
    assert "more harmless changes did not fit" in comment
    assert "--allow" in comment


def test_a_type_or_an_expression_is_code_as_a_whole():
    expected = {
        "Column added as character varying(15)": "Column added as `character varying(15)`",
        "Type changed from text to interval day to second": "Type changed from `text` to `interval day to second`",
        "Default changed from none to '@all'": "Default changed from none to `'@all'`",
        "Checks changed: added a = 0 OR b; removed c": "Checks changed: added `a = 0 OR b`; removed `c`",
    }
    changes = [change("x").model_copy(update={"message": message}) for message in expected]
    comment, _ = rendered(*changes, notes=["Passed over a_b.sql: why"])
    assert re.findall(r"fails \| (.*?)<br>", comment) == list(expected.values())
    assert "Passed over `a_b.sql`: why" in comment
