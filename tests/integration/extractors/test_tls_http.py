"""Passwords and tokens leave the machine only over verified HTTPS: a scan's, S3's and the catalog's own."""

import pytest

from dev.servers.minio import Minio
from headwater import UsageError, sdk
from tests.support.extractors.scans import rest_server, sign_in
from tests.support.network import HOST, OTHER_HOST

SCANS = {
    "opensearch": ("opensearch", "--uri=opensearch://search:9200", "--url"),
    "flink": ("flink", "--uri=flink://flink:8081", "--url"),
    "kafka-connect": ("kafka-connect", "--uri=kafka-connect://connect:8083", "--kafka=kafka://broker", "--url"),
    "registry": ("kafka", "--uri=kafka://127.0.0.1:9092", "--timeout=1", "--schema-registry"),
}
SENT = b"Bearer t0ken"


@pytest.fixture
def api_port():
    with rest_server({"/connectors": {}}) as url:
        yield int(url.rpartition(":")[2])


@pytest.mark.parametrize("system", SCANS)
def test_a_rest_api_gets_a_token_only_over_verified_tls(remote, network, api_port, monkeypatch, system):
    prefix = "HEADWATER_REGISTRY" if system == "registry" else "HEADWATER_SCAN"
    plain, encrypted = network.relay(api_port), network.relay(api_port, tls=True)
    monkeypatch.setenv(f"{prefix}_TOKEN", "t0ken")

    def refusal(url, *flags):
        """None if the token arrived."""
        network.received.clear()
        result = remote("register", *SCANS[system], url, *flags)
        return None if SENT in network.received else result.err

    assert "Use an https:// address, or allow that with --insecure." in refusal(f"http://{HOST}:{plain}")
    assert "with http://, and allow unencrypted credentials with --insecure" in refusal(f"https://{HOST}:{plain}")
    assert f"authority in {prefix}_CA_FILE" in refusal(f"https://{HOST}:{encrypted}")
    assert refusal(f"http://{HOST}:{plain}", "--insecure") is None
    assert refusal(f"https://{HOST}:{encrypted}", "--insecure") is None
    monkeypatch.setenv(f"{prefix}_CA_FILE", str(network.certificate))
    assert refusal(f"https://{HOST}:{encrypted}") is None
    assert "mismatch" in refusal(f"https://{OTHER_HOST}:{encrypted}")
    assert "mismatch" in refusal(f"https://{OTHER_HOST}:{encrypted}", "--insecure")


def test_without_credentials_http_will_do(remote, network, api_port, monkeypatch):
    command = ("register", "kafka-connect", "--kafka=kafka://broker", f"--uri=http://{HOST}:{network.relay(api_port)}")
    assert remote(*command).code == 0
    sign_in(monkeypatch, "scanner", "s3cret")
    assert remote(*command).code == 2


def test_a_redirect_is_not_followed(remote, network, api_port, monkeypatch):
    elsewhere = f"http://{HOST}:{network.relay(api_port)}/connectors"

    def redirect(connection):
        connection.recv(1 << 16)
        connection.sendall(f"HTTP/1.1 307 Moved\r\nLocation: {elsewhere}\r\nContent-Length: 0\r\n\r\n".encode())

    url = f"http://127.0.0.1:{network.serve(redirect)}"
    monkeypatch.setenv("HEADWATER_SCAN_TOKEN", "t0ken")
    monkeypatch.setenv("HEADWATER_TOKEN", "t0ken")
    assert "307" in remote("register", *SCANS["kafka-connect"], url).err
    assert "307" in remote("list", "--catalog", url).err
    assert not network.received


@pytest.fixture
def through_a_proxy(network, monkeypatch):
    """What a proxy on another machine has been sent."""
    requests = []
    url = f"http://{HOST}:{network.serve(lambda connection: requests.append(connection.recv(1 << 16)))}"
    for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, url)
    return requests


def test_no_proxy_gets_what_is_meant_for_loopback(remote, network, api_port, through_a_proxy, monkeypatch):
    url = f"http://localhost:{network.relay(api_port)}"
    monkeypatch.setenv("HEADWATER_SCAN_TOKEN", "t0ken")
    monkeypatch.setenv("HEADWATER_TOKEN", "t0ken")
    assert remote("register", *SCANS["kafka-connect"], url).code == 0
    remote("list", "--catalog", url)
    assert (network.received.count(SENT), through_a_proxy) == (2, [])


def test_the_catalogs_token_needs_https_or_the_variable(remote, network, api_port, monkeypatch):
    plain, encrypted = (f"{HOST}:{network.relay(api_port, tls=tls)}" for tls in (False, True))
    assert "404" in remote("list", "--catalog", f"http://{plain}").err
    network.received.clear()
    assert "password would travel" in remote("list", "--catalog", f"http://ana:s3cret@{plain}").err
    monkeypatch.setenv("HEADWATER_TOKEN", "t0ken")
    monkeypatch.setenv("HEADWATER_CATALOG_INSECURE", "false")
    refused = remote("list", "--catalog", f"http://{plain}")
    assert (refused.code, "HEADWATER_CATALOG_INSECURE=true" in refused.err) == (2, True)
    monkeypatch.setenv("HEADWATER_CATALOG_INSECURE", "true")
    assert "CERTIFICATE_VERIFY_FAILED" in remote("list", "--catalog", f"https://{encrypted}").err
    assert not network.received
    remote("list", "--catalog", f"http://{plain}")
    assert SENT in network.received


def test_another_packages_extractor_gets_the_rule_from_the_sdk(network, api_port, monkeypatch):
    url = f"http://{HOST}:{network.relay(api_port)}"
    monkeypatch.setenv("HEADWATER_SCAN_TOKEN", "t0ken")

    def ask(**given):
        options = sdk.ScanOptions.from_source(given, "acme://shop", [], [], None)
        with network.inside(), sdk.HttpClient("Acme", url, sdk.HTTP_CREDENTIALS.read(options), 5) as client:
            return client.get("/connectors")

    with pytest.raises(UsageError, match=r"allow that with discovery\.options\.insecure: true"):
        ask()
    assert ask(insecure=True) == {}


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    server = Minio(tmp_path_factory.mktemp("minio"))
    try:
        server.start()
        server.client.create_bucket(Bucket="lake")
        server.client.put_object(Bucket="lake", Key="orders/1.json", Body=b'{"id": 1}')
        yield server
    finally:
        server.stop()


@pytest.fixture
def s3(remote, minio, monkeypatch):
    for name, value in (minio.environment | {"AWS_MAX_ATTEMPTS": "1"}).items():
        monkeypatch.setenv(name, value)
    return lambda *flags: remote("register", "s3", "--bucket=lake", *flags)


def test_s3_is_signed_for_only_over_verified_tls(s3, network, minio, monkeypatch):
    plain, encrypted = network.relay(minio.port), network.relay(minio.port, tls=True)
    assert "allow that with --insecure" in s3(f"--endpoint-url=http://{HOST}:{plain}").err
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{HOST}:{plain}")
    assert "allow that with --insecure" in s3().err
    assert "authority in HEADWATER_SCAN_CA_FILE" in s3(f"--endpoint-url=https://{HOST}:{encrypted}").err
    assert not network.received
    assert s3("--insecure").code == 0
    monkeypatch.setenv("SSL_CERT_FILE", str(network.certificate))
    assert s3(f"--endpoint-url=https://{HOST}:{encrypted}").code == 0
    assert s3(f"--endpoint-url=https://{OTHER_HOST}:{encrypted}").code == 3


def test_a_web_identitys_token_goes_to_no_plain_sts(s3, network, minio, monkeypatch, tmp_path):
    port = network.relay(minio.port)
    (tmp_path / "token").write_text("t0ken")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "token"))
    monkeypatch.setenv("AWS_ROLE_ARN", "arn:minio:iam:::role/scanner")
    monkeypatch.setenv("AWS_ENDPOINT_URL_STS", f"http://{HOST}:{port}")
    assert "allow that with --insecure" in s3(f"--endpoint-url=http://127.0.0.1:{port}").err
    assert not network.received


def test_s3_on_loopback_passes_no_proxy(s3, network, minio, through_a_proxy):
    assert s3(f"--endpoint-url=http://127.0.0.1:{network.relay(minio.port)}").code == 0
    assert through_a_proxy == []
