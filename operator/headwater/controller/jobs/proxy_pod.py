"""The pod of a DatabaseProxy's Job, and the inputs whose hash decides when it runs again.

The containers start in this order, each only if it is needed:

    fetch -> the guard's -> plan -> database (a sidecar) -> migrate, or bootstrap and the user's -> inspect
"""

import base64
import json
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from headwater import __version__
from headwater.controller.jobs import pod_spec
from headwater.controller.jobs.database_sidecar import USER_IDS, connection_variables, database_sidecar
from headwater.controller.jobs.guard import GUARD_CONTAINERS, guard_containers
from headwater.controller.runtime.cache import CachedObject
from headwater.controller.settings import JobSettings
from headwater.extractors.databases.migrations.folder import files_digest
from headwater.extractors.databases.migrations.runner import client_variables
from headwater.job import contract
from headwater.job.contract import ProxyTask
from headwater.kube import CONFIG_MAPS, Kube, Object
from headwater.model.base import digest
from headwater.model.databases import Bootstrap
from headwater.resources.database_proxy import ConfigMapSource, DatabaseProxySpec, MigrationsSpec
from headwater.resources.pods import Container

STEP_CONTAINERS = ("fetch", *GUARD_CONTAINERS, "plan", "inspect")
"""The containers that run Headwater's own image."""


class MissingInputError(Exception):
    """Something that the spec refers to is not there yet."""


@dataclass(frozen=True)
class ProxyInputs:
    """Everything that decides the result of a run."""

    spec: DatabaseProxySpec
    database_image: str
    timeout: int
    """In seconds."""
    files_digest: str | None
    is_guarded: bool
    hash: str


async def resolve_inputs(kube: Kube, obj: CachedObject, spec: DatabaseProxySpec, settings: JobSettings) -> ProxyInputs:
    config_map = spec.migrations.config_map
    files = files_digest(await _read_config_map(kube, obj.key.namespace, config_map)) if config_map else None
    image = spec.image or settings.database_images[spec.engine]
    timeout = settings.timeout_or_default(spec.timeout)
    is_guarded = settings.requires_enforcement and spec.may_hold_credentials
    hashed = [
        __version__,  # So that a release that reads more from a database runs every proxy again.
        spec.engine,
        spec.selection.compact_json(),
        spec.recipe.compact_json(),
        spec.migrations.to_dict("config_map", "format", "placeholders"),
        spec.mode,
        image,
        files,
        obj.last_request,  # So that a request to reconcile runs the Job again.
        # These do not change a result, but they are what one edits to get a failed or stuck Job going.
        [template.to_dict() for template in (settings.pod_template, spec.pod_template) if template],
        timeout,
        is_guarded,
    ]
    return ProxyInputs(spec, image, timeout, files, is_guarded, digest([json.dumps(hashed, sort_keys=True)]))


async def _read_config_map(kube: Kube, namespace: str, source: ConfigMapSource) -> dict[str, bytes]:
    """The files that a pod would find in the mounted volume."""
    config_map = await kube.get(CONFIG_MAPS, namespace, source.name)
    if config_map is None:
        raise MissingInputError(f"There is no ConfigMap {source.name} in the namespace {namespace}.")
    files = {key: text.encode() for key, text in config_map.get("data", {}).items()}
    files |= {key: base64.b64decode(data) for key, data in config_map.get("binaryData", {}).items()}
    if missing := [item.key for item in source.items if item.key not in files]:
        raise MissingInputError(f"The ConfigMap {source.name} has no key {', '.join(missing)}.")
    return {item.path: files[item.key] for item in source.items} or files


def proxy_pod(job: str, inputs: ProxyInputs, settings: JobSettings) -> Object:
    spec, migrations = inputs.spec, inputs.spec.migrations
    git = pod_spec.git_task(migrations.git)
    task = ProxyTask(
        job=job,
        input_hash=inputs.hash,
        result_url=settings.result_url,
        engine=spec.engine,
        selection=spec.selection,
        recipe=spec.recipe,
        runs_files=not migrations.containers,
        files_digest=inputs.files_digest,
        git=git and git.model_copy(update={"with_project": not migrations.containers}),
    )
    containers, volumes = list(_containers(task, inputs, settings)), _volumes(task, migrations)
    pod = pod_spec.job_pod(
        job, containers, volumes, settings, spec.pod_template, user_id=USER_IDS[spec.engine], timeout=inputs.timeout
    )
    # The resources on a user's own container win over those of any pod template.
    resources = {own.name: own.resources.to_dict() for own in migrations.containers if own.resources}
    for init_container in pod["spec"]["initContainers"]:
        init_container["resources"] = resources.get(init_container["name"], init_container["resources"])
    return pod


def client_container_name(migrations: MigrationsSpec) -> str:
    """The container in which the engine's client runs the script that `plan` wrote."""
    return "bootstrap" if migrations.containers else "migrate"


def _containers(task: ProxyTask, inputs: ProxyInputs, settings: JobSettings) -> Iterator[Object]:
    migrations, image = inputs.spec.migrations, settings.image
    address = task.address(f"Hw0{secrets.token_hex(16)}")  # SQL Server demands letters of both cases and digits.
    files = {"migrations": contract.MIGRATIONS_FOLDER} if migrations.config_map or migrations.git else {}
    has_script = task.runs_files or task.recipe.bootstrap != Bootstrap()
    if task.git:
        yield pod_spec.fetch_container(image, task, files)
    if inputs.is_guarded:
        yield from guard_containers(task, settings)
    if has_script or task.files_digest:
        yield pod_spec.step_container("plan", image, task, files)
    yield database_sidecar(task.engine, inputs.database_image, address)
    if has_script:
        variables, mounts = client_variables(task.engine, address), {"work": contract.WORK_FOLDER, "scratch": "/tmp"}
        client = pod_spec.container(client_container_name(migrations), inputs.database_image, variables, mounts)
        yield client | {"command": ["sh", f"{contract.WORK_FOLDER}/migrate.sh"]}
    for spec in migrations.containers:
        yield _user_container(spec, connection_variables(task.engine, address), files)
    # Only this container mounts the token, so the migrations cannot post a result.
    yield pod_spec.step_container("inspect", image, task, {"token": contract.TOKEN_FOLDER}, password=address.password)


def _user_container(spec: Container, variables: Mapping[str, str], mounts: Mapping[str, str]) -> Object:
    defaults, overrides = pod_spec.container(spec.name, spec.image, variables, mounts), spec.to_dict("resources")
    # In a container copied from a Deployment, a DATABASE_URL out of a Secret would be production's.
    env = [item for item in overrides.get("env", ()) if not (item["name"] in variables and "valueFrom" in item)]
    security = defaults["securityContext"] | {"readOnlyRootFilesystem": False} | overrides.get("securityContext", {})
    return {
        **defaults,
        **overrides,
        # Ours come first, so that the user's can use them as $(PGHOST). All of them win over envFrom.
        "env": defaults["env"] + env,
        "securityContext": security,
        # The operator cannot read a Secret, so it could not mask one that the log repeats.
        "terminationMessagePolicy": "File" if spec.reads_secrets else "FallbackToLogsOnError",
    }


def _volumes(task: ProxyTask, migrations: MigrationsSpec) -> Iterator[Object]:
    yield from pod_spec.empty_volumes("data", "socket", "tmp", "scratch")
    if migrations.config_map:
        yield {"name": "migrations", "configMap": migrations.config_map.to_dict()}
    if task.git:
        yield from (*pod_spec.empty_volumes("migrations"), *pod_spec.git_volumes(task.git))
