"""Containers that pass the `restricted` Pod Security level.

Lays pod templates over the pod that the operator made.

What the pods of all Jobs have in common.

The pod of a Source's discovery: [fetch] -> [scan].
"""

from collections.abc import Iterable, Mapping

from headwater import api
from headwater.controller.jobs.network_policy import ISOLATED
from headwater.controller.settings import JobSettings
from headwater.job import contract
from headwater.job.contract import GitTask, JobTask, ScanTask
from headwater.kube import Object
from headwater.resources.fields import seconds_in
from headwater.resources.git import GitSource
from headwater.resources.pods import PodTemplate
from headwater.resources.source import DiscoverySpec, SourceSpec

_ADDING_UP = ("imagePullSecrets", "tolerations")
_MERGED_BY_NAME = ("nodeSelector", "securityContext")

_USER_ID = 65532
_REPOSITORY = {"repository": contract.REPOSITORY_FOLDER}


def container(
    name: str, image: str, variables: Mapping[str, str], mounts: Mapping[str, str], memory: str = "1Gi"
) -> Object:
    """`mounts` gives the path of each volume."""
    return {
        "name": name,
        "image": image,
        # Doubled, since Kubernetes would expand $(NAME) in a user's text.
        "env": [{"name": variable, "value": value.replace("$", "$$")} for variable, value in variables.items()],
        "volumeMounts": [{"name": volume, "mountPath": path} for volume, path in mounts.items()],
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}, "limits": {"memory": memory}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }


def shape(pod: Object, templates: Iterable[PodTemplate]) -> None:
    """A later template wins. Resources are replaced whole, since a limit below another's request is invalid."""
    for template in map(PodTemplate.stated, templates):
        for field, values in template.get("metadata", {}).items():
            pod["metadata"][field] |= values
        spec, wanted = pod["spec"], template.get("spec", {})
        for_each = wanted.pop("resources", None)
        by_name = {each["name"]: each.get("resources") for each in wanted.pop("containers", ())}
        for container in (*spec["initContainers"], *spec["containers"]):
            container["resources"] = by_name.get(container["name"]) or for_each or container["resources"]
        for field, value in wanted.items():
            if field in _ADDING_UP:
                spec[field] = spec.get(field, []) + [each for each in value if each not in spec.get(field, ())]
            else:
                spec[field] = spec.get(field, {}) | value if field in _MERGED_BY_NAME else value


def job_pod(
    job: str,
    containers: list[Object],
    volumes: Iterable[Object],
    settings: JobSettings,
    template: PodTemplate | None,
    *,
    user_id: int,
    timeout_seconds: int,
    is_isolated: bool = True,
) -> Object:
    """It runs the containers in turn, and has the volumes `token` and `work` beside those given."""
    ids = dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup") if settings.sets_user_ids else (), user_id)
    token = {"serviceAccountToken": {"audience": api.job_audience(job), "expirationSeconds": 600, "path": "token"}}
    pod: Object = {
        "metadata": {
            # A mesh's proxy would never exit, and would open the database to the network.
            "labels": {"sidecar.istio.io/inject": "false", "kuma.io/sidecar-injection": "disabled"},
            "annotations": {"linkerd.io/inject": "disabled", "consul.hashicorp.com/connect-inject": "false"},
        },
        "spec": {
            "restartPolicy": "Never",
            # On the pod and not the Job, which would delete the pod and its logs when the time is up.
            "activeDeadlineSeconds": timeout_seconds,
            "automountServiceAccountToken": False,
            "imagePullSecrets": [{"name": name} for name in settings.pull_secrets],
            "enableServiceLinks": False,
            "terminationGracePeriodSeconds": 2,
            "securityContext": {"runAsNonRoot": True, **ids, "seccompProfile": {"type": "RuntimeDefault"}},
            "initContainers": containers[:-1],
            "containers": containers[-1:],
            "volumes": [{"name": "token", "projected": {"sources": [token]}}, *empty_volumes("work"), *volumes],
        },
    }
    shape(pod, filter(None, [settings.pod_template, template]))
    pod["metadata"]["labels"] |= ISOLATED if settings.egress and is_isolated else {}
    return pod


def step(name: str, image: str, task: JobTask, mounts: Mapping[str, str], password: str | None = None) -> Object:
    """A container that runs a module of headwater.job."""
    variables = {contract.TASK_VARIABLE: task.compact_json()} | (
        {contract.PASSWORD_VARIABLE: password} if password else {}
    )
    # The operator cannot read a Secret, so it could not mask one that the log repeats.
    has_secret = any(volume.endswith("secret") for volume in mounts)
    return container(name, image, variables, {"work": contract.WORK_FOLDER, **mounts}) | {
        "command": ["python3", "-m", "headwater.job", name],
        "terminationMessagePolicy": "File" if has_secret else "FallbackToLogsOnError",
    }


def fetch_step(image: str, task: JobTask, mounts: Mapping[str, str]) -> Object:
    secret = {"git-secret": contract.GIT_SECRET_FOLDER} if task.git and task.git.secret else {}
    return step("fetch", image, task, {**mounts, **secret, "checkout": "/tmp"})


def git_task(git: GitSource | None, *, whole: bool = False) -> GitTask | None:
    if git is None:
        return None
    secret = git.secret_ref.name if git.secret_ref else None
    return GitTask(url=git.url, ref=git.ref, path=git.path, secret=secret, whole=whole)


def git_volumes(git: GitTask) -> list[Object]:
    return [*empty_volumes("checkout"), *secret_volumes("git-secret", git.secret)]


def empty_volumes(*names: str) -> list[Object]:
    return [{"name": name, "emptyDir": {}} for name in names]


def secret_volumes(name: str, secret: str | None) -> list[Object]:
    """Optional, so that the step can say that it is missing. Else the pod would wait in silence."""
    return [{"name": name, "secret": {"secretName": secret, "optional": True}}] if secret else []


def scan_pod(job: str, input_hash: str, spec: SourceSpec, discovery: DiscoverySpec, settings: JobSettings) -> Object:
    task = ScanTask(
        job=job,
        input_hash=input_hash,
        result_url=settings.result_url,
        git=git_task(discovery.git, whole=True),
        type=spec.discovery_type,
        uri=spec.uri,
        include=discovery.include,
        exclude=discovery.exclude,
        options=discovery.options,
        secret=discovery.secret_ref.name if discovery.secret_ref else None,
    )
    mounts = {"token": contract.TOKEN_FOLDER, "tmp": "/tmp"} | (_REPOSITORY if task.git else {})
    mounts |= {"secret": contract.SCAN_SECRET_FOLDER} if task.secret else {}
    scan = step("scan", discovery.image or settings.image, task, mounts)
    volumes = [*empty_volumes("tmp"), *secret_volumes("secret", task.secret)]
    pod = job_pod(
        job,
        [fetch_step(settings.image, task, _REPOSITORY), scan] if task.git else [scan],
        [*volumes, *empty_volumes("repository"), *git_volumes(task.git)] if task.git else volumes,
        settings,
        discovery.pod_template,
        user_id=_USER_ID,
        timeout_seconds=seconds_in(discovery.timeout) if discovery.timeout else settings.timeout_seconds,
        is_isolated=bool(task.git),
    )
    if discovery.service_account_name:
        pod["spec"]["serviceAccountName"] = discovery.service_account_name
    return pod
