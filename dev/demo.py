"""`make demo` and `make demo-down`."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from dev import CACHE, ROOT, images, tools
from dev.cluster import sandbox
from dev.cluster.cluster import LocalCluster
from dev.local_operator import LocalOperator
from dev.servers.postgres import Postgres
from dev.shell import CommandError, progress

FOLDER = CACHE / "demo"
ORDERS = "postgres://db.acme.io:5432/shop.public.orders"
_CATALOG = f"sqlite:///{FOLDER}/catalog.db"
_MANIFESTS = ROOT / "manifests"


def up() -> None:
    down()
    no_node = sandbox.why_unavailable()
    archives = [] if no_node else [images.headwater(), images.postgres()]

    progress(f"Starting the control plane alone, as {no_node}" if no_node else "Starting the cluster")
    cluster = LocalCluster(FOLDER, with_node=not no_node)
    cluster.start()
    if cluster.node:
        cluster.node.load(archives)
    progress("Starting the operator")
    operator = LocalOperator(cluster, _CATALOG, "--anonymous-read")
    operator.start()

    progress("Applying manifests/")
    cluster.kubectl("apply", "-f", _MANIFESTS)
    kinds = "headwater" if cluster.node else "workspaces,sources,dataassets,lineagelinks"
    cluster.kubectl("wait", "--for=condition=Ready", "--timeout=300s", "--all", "--all-namespaces", kinds)
    if not cluster.node:
        progress("No pod can run the DatabaseProxy, so registering its migrations through a local PostgreSQL")
        _register_without_pods()

    print("\n$ kubectl get headwater -A")
    print(cluster.kubectl("get", "headwater", "-A"))
    print(f"$ headwater lineage {ORDERS} --column total", flush=True)
    _headwater("lineage", ORDERS, "--column=total")
    _print_next_steps(cluster)
    print(f"\nThe catalog's pages are at {operator.url}")


def down() -> None:
    if FOLDER.exists():
        progress("Stopping the demo")
        LocalCluster(FOLDER, with_node=(FOLDER / "sandbox.pid").exists()).destroy()


def _register_without_pods() -> None:
    config_map = yaml.safe_load((_MANIFESTS / "shop-migrations.yaml").read_bytes())
    with tempfile.TemporaryDirectory() as scratch:
        migrations = Path(scratch, "migrations")
        migrations.mkdir()
        for name, sql in config_map["data"].items():
            (migrations / name).write_text(sql)
        postgres = Postgres(Path(scratch, "postgres"))
        postgres.start()
        try:
            _headwater(
                *("register", "postgres", "--host=db.acme.io", "--db=shop", f"--migrations={migrations}"),
                *("--proxy-host=127.0.0.1", f"--proxy-port={postgres.port}", "--proxy-db=postgres"),
                path=tools.postgres(),
            )
        finally:
            postgres.stop()


def _headwater(*arguments: str, path: Path | None = None) -> None:
    environment = os.environ | ({"PATH": f"{path}{os.pathsep}{os.environ['PATH']}"} if path else {})
    subprocess.run(
        [sys.executable, "-m", "headwater", f"--catalog={_CATALOG}", *arguments], env=environment, check=True
    )


def _print_next_steps(cluster: LocalCluster) -> None:
    programs = FOLDER / "bin"
    programs.mkdir()
    for program in (Path(sys.executable).with_name("headwater"), tools.control_plane() / "kubectl"):
        (programs / program.name).symlink_to(program)
    variables = {name: cluster.environment[name] for name in ("KUBECONFIG", "KUBECACHEDIR")}
    exports = [f"{name}={shlex.quote(value)}" for name, value in (variables | {"HEADWATER_CATALOG": _CATALOG}).items()]
    (FOLDER / "env").write_text(f'export {" ".join(exports)} PATH={shlex.quote(str(programs))}:"$PATH"\n')
    editable = "configmap shop-migrations" if cluster.node else "dataasset orders"
    print(f"""
The demo keeps running. To explore it, point a shell at it:

  source {FOLDER.relative_to(ROOT)}/env
  headwater search pii
  headwater impact {ORDERS} --column total
  headwater access {ORDERS} --column email --write
  kubectl -n shop edit {editable}
  headwater history {ORDERS}

To stop it and delete its data: make demo-down""")


if __name__ == "__main__":
    try:
        {"up": up, "down": down}[sys.argv[1]]()
    except (CommandError, TimeoutError) as error:
        sys.exit(f"{error}\nThe logs are in {FOLDER}. `make demo-down` stops what has started.")
