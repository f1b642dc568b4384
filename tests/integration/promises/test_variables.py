"""The HEADWATER_ variables that no flag stands for are still read. Those of flags are in the snapshot of commands."""

import base64

import pytest

import headwater
from tests.integration.promises.running import closed_port, refusing_server, run, users_checkout

OPENSEARCH = "register opensearch --uri opensearch://search.acme.io:9200 --url {url}"
KAFKA = "register kafka --uri kafka://broker.acme.io --address {closed} --schema-registry http://{closed} --timeout 1"


@pytest.mark.parametrize(
    ("variables", "header"),
    [
        ({"HEADWATER_SCAN_TOKEN": "t0ken"}, "Bearer t0ken"),
        (
            {"HEADWATER_SCAN_USERNAME": "ana", "HEADWATER_SCAN_PASSWORD": "s3cret"},
            f"Basic {base64.b64encode(b'ana:s3cret').decode()}",
        ),
    ],
    ids=["token", "password"],
)
def test_a_scan_logs_in_with_them(variables, header):
    with refusing_server() as (url, requests):
        run(OPENSEARCH.format(url=url), **variables)
    assert requests[0].headers["Authorization"] == header


@pytest.mark.parametrize("file", ["CA_FILE", "CERT_FILE", "KEY_FILE"])
@pytest.mark.parametrize("prefix", ["HEADWATER_SCAN", "HEADWATER_REGISTRY"])
def test_a_scan_looks_for_its_certificates(prefix, file, tmp_path):
    with closed_port() as closed:
        result = run(KAFKA.format(closed=closed), **{f"{prefix}_{file}": str(tmp_path / "missing.pem")})
    assert result.code == 2
    assert f"{prefix}_{file}" in result.err


def test_the_python_client_finds_its_catalog_and_token(monkeypatch):
    with refusing_server() as (url, requests):
        monkeypatch.setenv("HEADWATER_CATALOG", url)
        monkeypatch.setenv("HEADWATER_TOKEN", "t0ken")
        with headwater.Client() as client, pytest.raises(headwater.HeadwaterError):
            client.search("orders")
    assert requests[0].headers["Authorization"] == "Bearer t0ken"


@pytest.mark.servers
def test_the_typescript_compiler_is_looked_for_where_it_says(tmp_path):
    with users_checkout() as folder:
        (folder / "app/index.ts").write_text("export {};\n")
        result = run("register typescript --project-root app --library segment", HEADWATER_TYPESCRIPT=str(tmp_path))
    assert result.code == 3
    assert f"{tmp_path} lacks the compiler" in result.err
