import html
import re

import pytest

from tests.integration.pages.data import HOSTILE, OLD_PAYROLL, PAYROLL
from tests.support.manifests import data_asset
from tests.support.server import page_url


def text_of(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def test_an_asset_shows_its_notice_inherited_tags_names_and_manifest(site):
    response = site.http.get("/asset", params={"uri": PAYROLL})
    for words in ("Deprecated. Use the ledger.", "secret from hr.public.contracts.annual_pay", OLD_PAYROLL):
        assert words in text_of(response)
    edit = re.search(r'href="([^"]+)".*Edit in Git', response.text)[1]
    assert edit == "https://git.test/acme/data/blob/HEAD/hr/pay%20roll.yaml"
    assert "default-src 'none'; script-src 'self';" in response.headers["content-security-policy"]


def test_a_column_that_may_be_a_typo_gets_a_warning_in_every_answer(site):
    for path in ("/asset/lineage", "/asset/impact", "/asset/access"):
        page = site.http.get(path, params={"uri": PAYROLL, "column": "salery"}).text
        assert any("salery" in notice and "salary" in notice for notice in re.findall('class="notice warn".*', page)), (
            path
        )


def test_a_nested_column_shows_its_whole_path_and_its_cut(site):
    column = {"name": 'lines[]."<b>.c"', "required": True, "cut": "cycle"}
    site.apply([data_asset("nested", "x:nested", schema={"columns": [column]})])
    response = site.http.get("/asset?uri=x:nested")
    assert 'lines[]. "<b>.c" unknown required not expanded: recursive' in text_of(response)


def test_an_old_name_leads_to_the_same_view(site):
    for path in ("/asset", "/asset/lineage", "/asset/impact", "/asset/access", "/asset/history"):
        response = site.http.get(path, params={"uri": OLD_PAYROLL, "column": "id"})
        assert (response.status_code, response.headers["location"]) == (302, page_url(path, uri=PAYROLL, column="id"))


def test_history_is_a_diff_and_outlives_its_asset(site):
    for description in ("Kept\nOld", "Kept\nNew"):
        site.apply([data_asset("edited", "x:edited", description=description)])
    site.apply([data_asset("edited", "x:moved")])
    gone = site.http.get("/asset?uri=x:edited")
    assert gone.status_code == 404
    assert 'href="/asset/history?uri=x:edited"' in gone.text
    history = site.http.get("/asset/history?uri=x:edited").text
    assert re.search(r'<span class="same">Kept</span>\s*<del>Old</del>\s*<ins>New</ins>', history)


def test_search_pages_through_every_match_of_a_facet(site):
    first = site.http.get("/search", params={"q": "lake.test", "technology": "s3"}).text
    second = site.http.get(html.unescape(re.search(r'rel="next" href="([^"]+)"', first)[1])).text
    assert re.findall(r">(copy\d+)</a>", first + second) == [f"copy{number:02}" for number in range(30)]
    assert 'rel="next"' not in second


def test_a_placeholder_shows_its_near_miss(site):
    words = "bigquery:dw.finance.cost Near miss Did they mean bigquery:dw.finance.costs"
    assert words in text_of(site.http.get("/attention?kind=placeholders"))


def test_conflicts_drift_and_objects_that_are_not_ready_need_attention(site):
    def stating(column_type):
        return {"columns": [{"name": "id", "type": column_type}]}

    site.apply([data_asset("first", "x:contested", schema=stating("int")), data_asset("second", "x:contested")])
    found = {"assets": [{"uri": "x:contested", "schema": stating("text") | {"complete": True}}]}
    registration = {"workspace": "scans", "type": "test", "name": "x", "declaration": found}
    site.call("POST", "/registrations", site.token("scans"), json=registration).raise_for_status()
    place = {"cluster": "prod", "kind": "DatabaseProxy", "namespace": "shop", "name": "db", "workspace": "shop/shop"}
    site.report_not_ready(**place, reason="MigrationFailed", message=HOSTILE, since="2026-01-01T00:00:00Z")

    conflict, drift = "local/DataAsset/default/second", "says type of column id is text; the catalog shows int"
    for path, words in [
        ("/attention", f"DatabaseProxy shop/db MigrationFailed {HOSTILE}"),
        ("/attention?kind=conflicts", f"Also claimed by {conflict}"),
        ("/attention?kind=drift", drift),
        ("/asset?uri=x:contested", f"In conflict. {conflict}"),
        ("/asset?uri=x:contested", f"drift Registration/scans/test/x {drift}"),
    ]:
        assert words in text_of(site.http.get(path))


def test_access_downloads_as_the_apis_csv(site):
    query = {"uri": PAYROLL, "column": "id", "format": "csv"}
    download = site.http.get("/asset/access", params=query)
    assert download.text == site.http.get("/api/v1/access", params=query).text
    assert '"intern"' in download.text


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/nowhere", 404, "There is no page at this address."),
        ("/asset", 422, "uri: Field required"),
        ("/asset?uri=x://app:hunter2@db/a", 422, "holds a password"),
        (page_url("/asset", uri=f"x:{HOSTILE}"), 404, HOSTILE),
        (page_url("/asset/lineage", uri=PAYROLL, depth=21), 422, "depth"),
        (page_url("/asset/impact", uri=PAYROLL, column="\x00"), 422, "column"),
        ("/search?page=99999999999999999999", 422, "page"),
        ("/workspace?name=nobody", 404, "There is no workspace nobody."),
    ],
)
def test_an_error_is_a_page(site, path, status, words):
    response = site.http.get(path)
    assert (response.status_code, response.headers["content-type"]) == (status, "text/html; charset=utf-8")
    assert words in text_of(response)
    assert "hunter2" not in response.text


def test_a_table_lists_the_routines_that_use_it(site):
    peek = {"name": "function <b>.peek()", "columns": ["iban"], "possible": True, "runsAs": "keeper"}
    declaration = {"assets": [{"uri": "x:used", "dependents": [peek]}]}
    registration = {"workspace": "shop", "type": "test", "name": "used", "declaration": declaration}
    site.call("POST", "/registrations", site.token("shop"), json=registration).raise_for_status()
    assert "function <b>.peek() runs as keeper iban possibly any" in text_of(site.http.get("/asset?uri=x:used"))
