import pytest

from headwater.resources.documents import read_documents


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[&a 1, *a, &a 2, *a]", [1, 1, 2, 2]),
        ("[&a [&a 1], *a]", [[1], 1]),
        ("[1, '1', !!str 1, !!int '1', n, ~, 12:30]", [1, "1", "1", 1, False, None, "12:30"]),
        ("{<<: {a: 1}, '<<': 2}", {"a": 1, "<<": 2}),
    ],
)
def test_anchors_tags_and_quotes(text, value):
    assert [document.value for document in read_documents(text.encode())] == [value]


def test_an_anchor_ends_with_its_document():
    first, error = read_documents(b"a: &a 1\n---\nb: *a")
    assert first.value == {"a": 1}
    assert error.line == 3
    assert "undefined alias *a" in str(error)
