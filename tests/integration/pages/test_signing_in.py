import httpx
import pytest

from tests.support.server import catalog_pages

COOKIE = "headwater_session"


@pytest.fixture
def visitor(site):
    with httpx.Client(base_url=site.url, timeout=60) as client:
        yield client


def test_every_page_asks_a_stranger_to_sign_in(visitor):
    assert len(catalog_pages()) >= 12
    for path in catalog_pages():
        for headers in ({}, {"X-User": ""}, {"Cookie": f"{COOKIE}=file.99999999999.{'0' * 64}"}):
            response = visitor.get(path, headers=headers)
            assert (response.status_code, response.headers["location"]) == (303, f"/sign-in?next={path}")


def test_a_session_only_reads_pages_and_ends_with_its_token(site, visitor, cli):
    token = site.new_token("shop")
    cookie = visitor.post("/sign-in", data={"token": f" {token.token}\n"}).headers["set-cookie"]
    assert {"HttpOnly", "SameSite=lax", "Secure"} & set(cookie.split("; ")) == {"HttpOnly", "SameSite=lax"}
    assert token.token not in cookie
    assert visitor.get("/").status_code == 200

    as_bearer = {"Authorization": f"Bearer {visitor.cookies[COOKIE]}"}
    for headers in ({}, as_bearer):
        assert visitor.post("/api/v1/retractions", json={"workspace": "shop"}, headers=headers).status_code == 401
    cli.ok("token", "revoke", token.id, "--catalog", site.catalog)
    assert visitor.get("/").status_code == 303


def test_a_session_ends_when_its_token_leaves_the_file(site, visitor):
    site.tokens_file.write_text(f"[{{token: {'t' * 24}}}]")
    visitor.post("/sign-in", data={"token": "t" * 24})
    assert visitor.get("/").status_code == 200
    site.tokens_file.write_text(f"[{{token: {'u' * 24}}}]")
    assert visitor.get("/").status_code == 303


def test_the_cookie_is_secure_behind_https(site, visitor):
    response = visitor.post("/sign-in", data={"token": site.token()}, headers={"X-Forwarded-Proto": "https"})
    assert "Secure" in response.headers["set-cookie"].split("; ")


def test_next_cannot_leave_the_site(site, visitor):
    token = site.token()

    def redirect(target):
        return visitor.post("/sign-in", data={"token": token, "next": target}).headers["location"]

    assert redirect("/asset?uri=x://a/b") == "/asset?uri=x://a/b"
    for target in ("//other.test", "https://other.test", "/\\other.test", "/\t/other.test", "javascript:x", "/a\n"):
        assert redirect(target) == "/", target


def test_a_wrong_foreign_or_huge_form_opens_no_session(site, visitor):
    wrong = visitor.post("/sign-in", data={"token": "hw_wrong\x00é"})
    assert wrong.status_code == 401
    assert "not valid" in wrong.text
    assert "hw_wrong" not in wrong.text
    foreign = visitor.post("/sign-in", data={"token": site.token()}, headers={"Sec-Fetch-Site": "cross-site"})
    assert (foreign.status_code, visitor.post("/sign-in", data={"token": "x" * 70_000}).status_code) == (403, 413)
    assert not visitor.cookies


def test_the_trusted_header_reads_and_does_not_write(site):
    assert [site.http.get(path).status_code for path in ("/", "/api/v1/assets")] == [200, 200]
    assert site.http.post("/api/v1/retractions", json={"workspace": "default/shop"}).status_code == 401
