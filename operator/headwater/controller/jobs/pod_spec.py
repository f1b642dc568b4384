"""What the pods of all Jobs are built from. They pass the `restricted` Pod Security level."""

from collections.abc import Iterable, Mapping

from headwater import api
from headwater.controller.jobs.network_policy import ISOLATED_LABELS
from headwater.controller.settings import JobSettings
from headwater.job import contract
from headwater.job.contract import GitTask, JobTask
from headwater.kube import Object
from headwater.resources.git import GitSource
from headwater.resources.pods import PodTemplate


def job_pod(
    job: str,
    containers: list[Object],
    volumes: Iterable[Object],
    settings: JobSettings,
    template: PodTemplate | None,
    *,
    user_id: int,
    timeout: int,
    is_isolated: bool = True,
) -> Object:
    """A pod that runs the containers one after the other. It has the volumes `token` and `work` besides those given."""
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
            "activeDeadlineSeconds": timeout,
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
    _apply_template(pod, settings.pod_template)
    if template:
        _apply_template(pod, template)  # The object's own template wins over the operator's.
    if settings.network_policy and is_isolated:
        pod["metadata"]["labels"] |= ISOLATED_LABELS
    return pod


def _apply_template(pod: Object, template: PodTemplate) -> None:
    overrides = template.to_dict()
    for field, values in overrides.get("metadata", {}).items():
        pod["metadata"][field] |= values

    # Resources are replaced whole: a limit from one template could be below a request from another.
    spec, spec_overrides = pod["spec"], overrides.get("spec", {})
    for_all = spec_overrides.pop("resources", None)
    by_name = {sizing["name"]: sizing.get("resources") for sizing in spec_overrides.pop("containers", ())}
    for target in (*spec["initContainers"], *spec["containers"]):
        target["resources"] = by_name.get(target["name"]) or for_all or target["resources"]

    for field, value in spec_overrides.items():
        if field in ("imagePullSecrets", "tolerations"):
            spec[field] = spec.get(field, []) + [item for item in value if item not in spec.get(field, ())]
        elif field in ("nodeSelector", "securityContext"):
            spec[field] = spec.get(field, {}) | value
        else:
            spec[field] = value


def container(
    name: str, image: str, variables: Mapping[str, str], mounts: Mapping[str, str], memory: str = "1Gi"
) -> Object:
    """`mounts` maps the names of volumes to their paths."""
    return {
        "name": name,
        "image": image,
        # Each $ is escaped, since Kubernetes would expand $(NAME) in a user's text.
        "env": [{"name": variable, "value": value.replace("$", "$$")} for variable, value in variables.items()],
        "volumeMounts": [{"name": volume, "mountPath": path} for volume, path in mounts.items()],
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}, "limits": {"memory": memory}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }


def step_container(
    step: str, image: str, task: JobTask, mounts: Mapping[str, str], password: str | None = None
) -> Object:
    """A container that runs one step of headwater.job."""
    variables = {contract.TASK_VARIABLE: task.compact_json()}
    if password:
        variables[contract.PASSWORD_VARIABLE] = password
    # The operator cannot read a Secret, so it could not mask one that the log repeats.
    has_secret = any(volume.endswith("secret") for volume in mounts)
    return container(step, image, variables, {"work": contract.WORK_FOLDER, **mounts}) | {
        "command": step_command(step),
        "terminationMessagePolicy": "File" if has_secret else "FallbackToLogsOnError",
    }


def step_command(step: str) -> list[str]:
    return ["python3", "-m", "headwater.job", step]


def fetch_container(image: str, task: JobTask, mounts: Mapping[str, str]) -> Object:
    secret = {"git-secret": contract.GIT_SECRET_FOLDER} if task.git and task.git.secret else {}
    return step_container("fetch", image, task, {**mounts, **secret, "checkout": "/tmp"})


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
    """The volume is optional, so that the step can report a missing Secret. Otherwise the pod would wait in silence."""
    return [{"name": name, "secret": {"secretName": secret, "optional": True}}] if secret else []
