"""A database's password leaves the machine only over verified TLS. So does that of the catalog's own database."""

import contextlib
import ssl
import struct

import pytest

import headwater
from dev.servers.mysql import MariaDb
from dev.servers.postgres import Postgres
from headwater import extract
from tests.support.extractors.migrations import migrate, plan, unavailable
from tests.support.extractors.scans import sign_in
from tests.support.manifests import as_yaml, database_proxy
from tests.support.network import HOST, OTHER_HOST

PASSWORD = "s3cret-word"
TABLE = "CREATE TABLE orders (id int);"
ADVICE = "authority in HEADWATER_SCAN_CA_FILE, or do without that check with --insecure"
METHODS = {"postgres": "trust", "plain": "password", "hashed": "md5", "scram": "scram-sha-256"}


def start_postgres(folder, *settings):
    """Each user of METHODS logs in in its own way."""
    (folder / "hba").write_text("".join(f"host all {user} all {method}\n" for user, method in METHODS.items()))
    server = Postgres(folder, f"hba_file={folder / 'hba'}", *settings)
    server.start()
    users = [f"CREATE ROLE {user} LOGIN SUPERUSER PASSWORD '{PASSWORD}';" for user in ("plain", "scram", "hashed")]
    server.client("psql", stdin=f"{users[0]} {users[1]} SET password_encryption = md5; {users[2]}")
    server.client("psql", stdin=TABLE)
    return server


@pytest.fixture(scope="module")
def without_tls(tmp_path_factory):
    server = start_postgres(tmp_path_factory.mktemp("without"))
    yield server
    server.stop()


@pytest.fixture(scope="module")
def with_tls(tmp_path_factory, host_certificate):
    certificate, key = host_certificate
    settings = ("ssl=on", f"ssl_cert_file={certificate}", f"ssl_key_file={key}")
    server = start_postgres(tmp_path_factory.mktemp("with"), *settings)
    yield server
    server.stop()


@pytest.fixture(autouse=True)
def _home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "1.sql").write_text(TABLE)


def scan(port, host=HOST, engine="postgres", database="postgres"):
    return ("register", engine, f"--uri={engine}://db.acme.io/{database}", f"--address={host}:{port}")


def proxy(engine, port, database, user, host=HOST):
    where = (f"--proxy-host={host}", f"--proxy-port={port}", f"--proxy-db={database}", f"--proxy-user={user}")
    return ("register", engine, "--host=db.acme.io", "--db=shop", *where, "--migrations=1.sql")


@pytest.mark.parametrize("place", ["HEADWATER_SCAN_PASSWORD", "PGPASSWORD", ".pgpass", "PGPASSFILE", "service"])
def test_no_password_goes_to_a_server_without_tls(remote, network, without_tls, monkeypatch, tmp_path, place):
    monkeypatch.setenv("PGUSER", "plain")
    if place.endswith("PASSWORD"):
        monkeypatch.setenv(place, PASSWORD)
    elif place == "service":
        (tmp_path / ".pg_service.conf").write_text(f"[shop]\npassword={PASSWORD}\n")
        monkeypatch.setenv("PGSERVICE", "shop")
    else:
        (tmp_path / place).touch(0o600)
        (tmp_path / place).write_text(f"*:*:*:*:{PASSWORD}\n")
        monkeypatch.setenv("PGPASSFILE", "" if place == ".pgpass" else place)
    command = scan(network.relay(without_tls.port))

    refused = remote(*command)
    assert (refused.code, ADVICE in refused.err) == (3, True), refused
    assert PASSWORD.encode() not in network.received
    assert remote(*command, "--insecure").code == 0
    assert PASSWORD.encode() in network.received


def test_loopback_a_stated_sslmode_and_no_password_need_no_tls(remote, network, without_tls, monkeypatch, tmp_path):
    port = network.relay(without_tls.port)
    monkeypatch.setenv("PGUSER", "postgres")
    assert remote(*scan(port)).code == 0
    monkeypatch.setenv("PGUSER", "plain")
    assert "no password supplied" in remote(*scan(port)).err
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert remote(*scan(port, "localhost")).code == 0
    monkeypatch.setenv("PGSSLMODE", "disable")
    assert remote(*scan(port)).code == 0
    monkeypatch.delenv("PGSSLMODE")
    (tmp_path / ".pg_service.conf").write_text("# Shop\r\n[shop]\r\nsslmode=prefer\r\n  connect_timeout=5\r\n")
    monkeypatch.setenv("PGSERVICE", "shop")
    assert remote(*scan(port)).code == 0


@pytest.mark.parametrize("authority", ["HEADWATER_SCAN_CA_FILE", "SSL_CERT_FILE", "PGSSLROOTCERT"])
def test_the_chain_and_the_name_are_verified(remote, network, with_tls, monkeypatch, authority):
    sign_in(monkeypatch, "plain", PASSWORD)
    port = network.relay(with_tls.port)
    unknown = remote(*scan(port))
    assert "certificate verify failed" in unknown.err
    assert ADVICE in unknown.err
    assert remote(*scan(port), "--insecure").code == 0
    monkeypatch.setenv(authority, str(network.certificate))
    assert remote(*scan(port)).code == 0
    assert "does not match host name" in remote(*scan(port, OTHER_HOST)).err


def test_python_has_the_setting_in_its_own_spelling(network, without_tls, monkeypatch):
    sign_in(monkeypatch, "plain", PASSWORD)
    uri = f"postgres://{HOST}:{network.relay(without_tls.port)}/postgres"
    with network.inside(), headwater.Client() as client:
        with pytest.raises(headwater.UnavailableError, match="with insecure=True"):
            client.register(extract.postgres(uri))
        assert client.register(extract.postgres(uri, insecure=True)).changes


@pytest.mark.usefixtures("psql_on_path")
def test_a_proxy_on_another_machine_follows_the_rule(remote, network, with_tls, without_tls, monkeypatch, tmp_path):
    monkeypatch.setenv("HEADWATER_PROXY_PASSWORD", PASSWORD)
    port, database = network.relay(without_tls.port), without_tls.create_database()
    (tmp_path / "db.yaml").write_text(as_yaml(database_proxy("db", "postgres://db.acme.io/shop")))
    from_manifest = ("check", "-f", "db.yaml", *proxy("postgres", port, database, "plain")[4:])
    assert ADVICE in remote(*from_manifest).err
    with network.inside(), unavailable("SSL was required"):  # psql by itself.
        migrate(plan({"1.sql": TABLE}), "postgres", port, database, "plain", PASSWORD, HOST)
    assert PASSWORD.encode() not in network.received
    assert remote(*from_manifest, "--insecure", "--allow=no-baseline").code == 0

    monkeypatch.setenv("HEADWATER_SCAN_CA_FILE", str(network.certificate))
    assert remote(*proxy("postgres", network.relay(with_tls.port), with_tls.create_database(), "plain")).code == 0
    assert remote(*proxy("postgres", port, without_tls.create_database(), "plain", "127.0.0.1")).code == 0


@pytest.mark.usefixtures("psql_on_path")
def test_a_migration_reads_only_the_variables_that_are_named(cli, without_tls, monkeypatch, tmp_path):
    names = ("STAGE", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "HEADWATER_TOKEN")
    for name in names:
        monkeypatch.setenv(name, "set")
    script = "".join(f"\\set v unset\n\\getenv v {name}\nCREATE TABLE {name} (:v int);\n" for name in names)
    (tmp_path / "1.sql").write_text(script)
    cli.ok(
        *proxy("postgres", without_tls.port, without_tls.create_database(), "postgres", "127.0.0.1"), "--pass-env=STAGE"
    )
    seen = {asset["uri"].rpartition(".")[2]: asset["schema"]["columns"][0]["name"] for asset in cli.export()["assets"]}
    assert seen == {name.lower(): "unset" for name in names} | {"stage": "set"}

    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    needs_it = proxy("postgres", without_tls.port, without_tls.create_database(), "plain", "127.0.0.1")
    assert "does not inherit PGPASSWORD, so set HEADWATER_PROXY_PASSWORD" in cli(*needs_it).err


def test_the_catalogs_password_is_proved_and_not_sent(remote, network, without_tls):
    port, database = network.relay(without_tls.port), without_tls.create_database()

    def listing(user, host=HOST, query=""):
        return remote("list", "--catalog", f"postgresql://{user}:{PASSWORD}@{host}:{port}/{database}{query}")

    assert listing("scram").code == 0
    for refused in (listing("plain"), listing("hashed"), listing("plain", "localhost", f"?hostaddr={HOST}")):
        assert (refused.code, "Add sslmode=verify-full" in refused.err) == (3, True), refused
    assert PASSWORD.encode() not in network.received
    assert listing("plain", "127.0.0.1").code == listing("hashed", query="?sslmode=prefer").code == 0


@pytest.fixture(params=["mysql", "mariadb"])
def mysql_with_tls(request, host_certificate, tmp_path):
    certificate, key = host_certificate
    request.getfixturevalue(f"{request.param}_on_path")
    if request.param == "mysql":
        server = request.getfixturevalue("mysql")
        server.sql(f"SET GLOBAL ssl_ca = '{certificate}', GLOBAL ssl_cert = '{certificate}', GLOBAL ssl_key = '{key}'")
        server.sql("ALTER INSTANCE RELOAD TLS")
        yield server
    else:
        server = MariaDb(tmp_path / "mariadb", f"--ssl-cert={certificate}", f"--ssl-key={key}")
        server.start()
        yield server
        server.stop()


def mysql_user(server):
    """A new database, and a user of the same name."""
    name = server.create_database()
    server.sql(f"CREATE USER {name}@localhost IDENTIFIED BY '{PASSWORD}'; GRANT ALL ON {name}.* TO {name}@localhost")
    return name


def test_mysql_and_its_client_verify_the_chain_and_the_name(remote, network, mysql_with_tls, monkeypatch):
    engine, name, port = mysql_with_tls.engine, mysql_user(mysql_with_tls), network.relay(mysql_with_tls.port)
    sign_in(monkeypatch, name, PASSWORD)
    monkeypatch.setenv("HEADWATER_PROXY_PASSWORD", PASSWORD)

    def client_refuses(host):
        with network.inside(), unavailable("SSL"):
            migrate(plan({"1.sql": TABLE}, engine), engine, port, name, name, PASSWORD, host)

    assert ADVICE in remote(*scan(port, HOST, "mysql", name)).err
    client_refuses(HOST)
    monkeypatch.setenv("SSL_CERT_FILE", str(network.certificate))
    assert "mismatch" in remote(*scan(port, OTHER_HOST, "mysql", name)).err
    client_refuses(OTHER_HOST)
    monkeypatch.delenv("SSL_CERT_FILE")
    monkeypatch.setenv("HEADWATER_SCAN_CA_FILE", str(network.certificate))
    migrated = remote(*proxy(engine, port, name, name))
    assert migrated.code == 0, migrated
    assert remote(*scan(port, HOST, "mysql", name)).code == 0


@pytest.mark.usefixtures("mariadb_on_path")
def test_mariadb_without_tls_gets_no_login(remote, network, mariadb, monkeypatch):
    name, port = mysql_user(mariadb), network.relay(mariadb.port)
    monkeypatch.setenv("HEADWATER_PROXY_PASSWORD", PASSWORD)
    assert ADVICE in remote(*proxy("mariadb", port, name, name)).err
    with network.inside(), unavailable("SSL is required"):
        migrate(plan({"1.sql": TABLE}, "mariadb"), "mariadb", port, name, name, PASSWORD, HOST)
    assert name.encode() not in network.received
    assert remote(*proxy("mariadb", port, name, name), "--insecure").code == 0


def sql_server(network, logins, *, offers_tls):
    """A stand-in that speaks TDS as far as the login, which it adds to `logins`. The driver is the real one."""

    def handle(connection):
        stream = connection.makefile("rb")

        def receive():
            header = stream.read(8)
            if len(header) < 8:
                raise ConnectionResetError
            return stream.read(int.from_bytes(header[2:4]) - 8)

        def send(kind, body):
            connection.sendall(struct.pack(">BBH4x", kind, 1, len(body) + 8) + body)

        first = receive()
        send(4, struct.pack(">BHHBB", 1, 6, 1, 0xFF, 1 if offers_tls else 2))
        if not offers_tls:
            logins.append(first + receive())
            return
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        tls = context.wrap_bio(incoming, outgoing, server_side=True)
        while not tls.version():
            incoming.write(receive())
            with contextlib.suppress(ssl.SSLWantReadError):
                tls.do_handshake()
            if outgoing.pending:
                send(0x12, outgoing.read())
        incoming.write(stream.read1())
        if login := tls.read(1 << 16):
            logins.append(login)

    context = network.tls
    context.maximum_version = ssl.TLSVersion.TLSv1_2  # As in SQL Server, inside TDS 7.
    return network.serve(handle)


def test_sql_servers_driver_logs_in_only_over_verified_tls(remote, network, monkeypatch):
    logins = []
    plain, encrypted = (sql_server(network, logins, offers_tls=offers) for offers in (False, True))
    sign_in(monkeypatch, "scanner", PASSWORD)

    def logs_in(port, host=HOST, *flags):
        logins.clear()
        result = remote(*scan(port, host, "mssql", "shop"), *flags)
        assert logins or "with --insecure" in result.err, result
        return any("scanner".encode("utf-16-le") in login for login in logins)

    assert [logs_in(plain), logs_in(encrypted)] == [False, False]
    assert logs_in(plain, HOST, "--insecure")
    assert logs_in(plain, "127.0.0.1")
    monkeypatch.setenv("HEADWATER_SCAN_CA_FILE", str(network.certificate))
    assert [logs_in(plain), logs_in(encrypted, OTHER_HOST), logs_in(encrypted)] == [False, False, True]
