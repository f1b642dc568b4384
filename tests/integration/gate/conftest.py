import json

import pytest


class Service:
    """A service whose migrations run on a real PostgreSQL, and stand for postgres://db/shop."""

    def __init__(self, cli, postgres, folder):
        self._cli, self._postgres, self._folder = cli, postgres, folder
        self._merged = []

    def merge(self, sql):
        self._merged.append(sql)
        self._cli.ok("register", "postgres", "--host", "db", "--db", "shop", *self.proxy())

    def check(self, sql, *flags, host="db"):
        return self._cli("check", "postgres", "--host", host, "--db", "shop", *self.proxy(sql), *flags)

    def report(self, sql, *flags):
        """With `--fail-on consumed`. Its changes are by id."""
        result = self.check(sql, "--fail-on", "consumed", "-o", "json", *flags)
        report = json.loads(result.out)
        assert result.code == (0 if report["passed"] else 1)
        return report | {"changes": {change["id"]: change for change in report["changes"]}}

    def proxy(self, *more):
        folder = self._folder
        for earlier in folder.iterdir():
            earlier.unlink()
        for number, sql in enumerate([*self._merged, *more], 1):
            (folder / f"{number}.sql").write_text(sql)
        address = ["--proxy-host", "127.0.0.1", "--proxy-port", self._postgres.port]
        return [*address, "--proxy-db", self._postgres.create_database(), "--migrations", folder]


@pytest.fixture
def service(cli, postgres, psql_on_path, tmp_path_factory):
    return Service(cli, postgres, tmp_path_factory.mktemp("migrations"))
