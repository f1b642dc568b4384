import pytest

from headwater.model.redaction import redact


@pytest.mark.parametrize(
    "text",
    [
        "cannot reach postgresql://app:hunter2@db/shop",
        "GET https://host/a?token=hunter2&b=1",
        "host=db password=hunter2 user=app",
        "host=db password = 'two hunter2'",
        "CREATE ROLE app PASSWORD 'it''s hunter2'",
    ],
)
def test_credentials_are_hidden(text):
    assert "hunter2" not in redact(text)


@pytest.mark.parametrize("text", ['column "password" does not exist', "postgres://db:5432/shop by shop@acme.io"])
def test_other_text_is_left_alone(text):
    assert redact(text) == text
