import pytest

from headwater.server.pages.git_links import file_url


@pytest.mark.parametrize(
    ("repository", "url"),
    [
        ("https://github.com/acme/data.git", "https://github.com/acme/data/blob/HEAD/a/b%23.yaml"),
        ("https://me@git.test:8443/data/", "https://git.test:8443/data/blob/HEAD/a/b%23.yaml"),
        ("git@github.com:acme/data.git", "https://github.com/acme/data/blob/HEAD/a/b%23.yaml"),
        ("ssh://git@git.test:2222/acme/data", "https://git.test/acme/data/blob/HEAD/a/b%23.yaml"),
        ("https://git.test/data?path=/{file}&edit", "https://git.test/data?path=/a/b%23.yaml&edit"),
        ("javascript:alert(1)//{file}", None),
        ("/srv/git/data", None),
    ],
)
def test_edit_in_git(repository, url):
    assert file_url(repository, "./a/b#.yaml") == url
