"""Manifests that keep changing, operators that a kubelet would restart, and the catalog that they must end in."""

import contextlib
import random
import signal
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx

from dev.shell import wait_for
from headwater import UnavailableError
from tests.support.cluster import declare_manifests, open_catalog
from tests.support.manifests import data_asset, lineage_link, source, workspace

LEASE_SECONDS = 6
DATABASE = "postgres"


class World:
    def __init__(self, namespace, postgres, new_operator, folder, seed):
        self.namespace = namespace
        self.postgres = postgres
        self.folder = folder
        self.chance = random.Random(seed)
        self.git = {"shop": workspace()}
        self.operators = []
        self._resources = contextlib.ExitStack()
        self.catalog = self._resources.enter_context(open_catalog(postgres.url(DATABASE), migrate=False))
        self._new_operator = new_operator
        self._edits = random.Random(f"edits {seed}")
        # A frozen writer keeps the write lock this long.
        self.sql(f"ALTER DATABASE {DATABASE} SET idle_in_transaction_session_timeout = '4s'")
        for _ in range(12):
            name, manifest = self._draft()
            self.git[name] = manifest
        namespace.apply(*self.git.values())

    def start(self, *flags, replicas=1, restart=True, **options):
        election = ("--lease-namespace=default", f"--lease-seconds={LEASE_SECONDS}", "--resync=4")
        started = [
            self._new_operator(*election, catalog=self.postgres.url(DATABASE), **options) for _ in range(replicas)
        ]
        for operator in started:
            operator.start(*flags, restart=restart)
        self.operators += started
        return started

    def stop(self):
        for operator in self.operators:
            operator.stop(signal.SIGKILL)
        self._resources.close()

    def leader(self):
        return wait_for("a leader", lambda: next(filter(is_leader, self.operators), None))

    def sql(self, statement):
        return self.postgres.client("psql", "-At", "--set=ON_ERROR_STOP=1", DATABASE, stdin=statement).strip()

    def change(self, times=1):
        """Create, edit or delete something in Git, and push it until the cluster has taken it."""
        for _ in range(times):
            name, manifest = self._draft()
            if name in self.git and self._edits.random() < 0.4:
                self.delete(name)
            else:
                self.apply(manifest)

    def apply(self, manifest):
        name = manifest["metadata"]["name"]
        self.git[name] = manifest
        api, path = self.namespace.cluster.api, self._path(manifest)

        def patch_or_create():
            headers = {"Content-Type": "application/merge-patch+json"}  # As `kubectl apply` sends it.
            answer = api.patch(f"{path}/{name}", json=manifest, headers=headers)
            return (api.post(path, json=manifest) if answer.status_code == 404 else answer).is_success

        _push(patch_or_create)

    def delete(self, name):
        api, path = self.namespace.cluster.api, self._path(self.git.pop(name))

        def is_gone():
            answer = api.delete(f"{path}/{name}")
            # An API server that is starting says 404 of the whole kind too, but then names no object.
            return answer.is_success or (answer.status_code == 404 and name in answer.text)

        _push(is_gone)

    @contextlib.contextmanager
    def changing(self):
        done = threading.Event()

        def keep_changing():
            self.change()
            while not done.wait(0.2):
                self.change()

        with ThreadPoolExecutor(1) as thread:
            changes = thread.submit(keep_changing)
            try:
                yield
            finally:
                done.set()
        changes.result()

    def assert_recovers(self, **others):
        """The export must come to equal that of a fresh catalog. `others` gives other clusters' manifests."""
        with open_catalog(f"sqlite:///{self.folder}/fresh-{uuid.uuid4().hex}.db") as fresh:
            for cluster, manifests in ({"prod": self.git} | others).items():
                declare_manifests(fresh, cluster, self.namespace.name, manifests.values())
            expected = fresh.export()
        assert expected.assets

        def is_equal():
            with contextlib.suppress(UnavailableError):
                return self.catalog.export() == expected

        with contextlib.suppress(TimeoutError):
            wait_for("the catalog to recover", is_equal, 90)
        assert self.catalog.export() == expected
        self.namespace.wait_for_all()

    def _path(self, manifest):
        return self.namespace.path(f"{manifest['kind'].lower()}s")

    def _draft(self):
        """No two objects claim the same URI, so the order in which they arrive does not matter."""
        chance, number = self._edits, self._edits.randrange(16)
        name, other = f"object-{number}", f"x:table.{chance.randrange(16)}.a"
        if number < 2:
            return name, source(name, f"x:table.{number + 2}", description=str(chance.random()))
        if number < 6:
            return name, lineage_link("x:job", chance.choice([other, "x:table.*"]), name)
        uri = f"x:table.{number}.{chance.choice('ab')}"
        lineage = {"upstream": [other] if other != uri else []}
        return name, data_asset(name, uri, description=str(chance.random()), lineage=lineage)


def _push(request):
    def taken():
        with contextlib.suppress(httpx.TransportError):
            return request()

    wait_for("the cluster to take a change", taken, 120)


def is_leader(operator):
    return "\nheadwater_leader 1.0" in operator.metrics()
