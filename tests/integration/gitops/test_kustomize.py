import shutil

import yaml

from dev import ROOT, tools
from dev.shell import run
from tests.support.manifests import as_yaml, data_asset, database_proxy, lineage_link, source, workspace

KUSTOMIZATION = """
namespace: shop
namePrefix: eu-
resources: [objects.yaml]
components: [headwater]
buildMetadata: [originAnnotations]
configMapGenerator: [{name: migrations, literals: ["1.sql=CREATE TABLE a ()"]}]
images: [{name: postgres, newName: registry.acme.io/postgres, newTag: "18"}]
"""


def test_prefixes_generated_names_and_images_follow_through_our_fields(cli, tmp_path):
    shutil.copytree(ROOT / "gitops/kustomize", tmp_path / "headwater")
    objects = [workspace(), source(), data_asset(), lineage_link("x:a", "x:b"), database_proxy(image="postgres:17")]
    (tmp_path / "objects.yaml").write_text(as_yaml(*objects))
    (tmp_path / "kustomization.yaml").write_text(KUSTOMIZATION)
    output = run(tools.control_plane() / "kustomize", "build", tmp_path)

    built = {obj["kind"]: obj for obj in yaml.safe_load_all(output)}
    generated, proxy = built.pop("ConfigMap")["metadata"]["name"], built["DatabaseProxy"]["spec"]
    assert built.pop("Workspace")["metadata"]["name"] == "eu-shop"
    assert [obj["spec"]["workspace"] for obj in built.values()] == ["eu-shop"] * 4
    assert generated.startswith("eu-migrations-")
    assert (proxy["migrations"]["configMap"]["name"], proxy["image"]) == (generated, "registry.acme.io/postgres:18")

    cli.ok("apply", "-f", "-", stdin=output)
    assert cli.json("history", "x:a")[0]["file"] == "objects.yaml"


def test_secrets_and_the_images_of_containers_follow_too(tmp_path):
    shutil.copytree(ROOT / "gitops/kustomize", tmp_path / "headwater")
    secret = {"secretRef": {"name": "app"}}
    variable = {"name": "A", "valueFrom": {"secretKeyRef": {"name": "app", "key": "a"}}}
    container = {"name": "migrate", "image": "postgres:17", "envFrom": [secret], "env": [variable]}
    template = {"spec": {"imagePullSecrets": [{"name": "app"}]}}
    proxy = database_proxy(migrations={"git": secret, "containers": [container]}, podTemplate=template)
    (tmp_path / "objects.yaml").write_text(as_yaml(proxy))
    (tmp_path / "kustomization.yaml").write_text(KUSTOMIZATION + "secretGenerator: [{name: app, literals: [a=b]}]")
    built = {
        obj["kind"]: obj for obj in yaml.safe_load_all(run(tools.control_plane() / "kustomize", "build", tmp_path))
    }
    spec = built["DatabaseProxy"]["spec"]
    assert str(spec).count(built["Secret"]["metadata"]["name"]) == 4
    assert spec["migrations"]["containers"][0]["image"] == "registry.acme.io/postgres:18"
