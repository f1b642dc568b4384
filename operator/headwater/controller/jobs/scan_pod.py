"""The pod of a Source's discovery: `fetch` if it reads a repository, and then `scan`."""

from headwater.controller.jobs import pod_spec
from headwater.controller.jobs.guard import guard_containers
from headwater.controller.settings import JobSettings
from headwater.job import contract
from headwater.job.contract import ScanTask
from headwater.kube import Object
from headwater.resources.source import DiscoverySpec, SourceSpec

_USER_ID = 65532


def is_guarded(discovery: DiscoverySpec, settings: JobSettings) -> bool:
    """A scan of a repository may run its code. Any other is meant to reach production."""
    names_account = discovery.service_account_name or (discovery.pod_template and discovery.pod_template.names_account)
    return settings.requires_enforcement and bool(discovery.git and (discovery.secret_ref or names_account))


def scan_pod(job: str, input_hash: str, spec: SourceSpec, discovery: DiscoverySpec, settings: JobSettings) -> Object:
    task = ScanTask(
        job=job,
        input_hash=input_hash,
        result_url=settings.result_url,
        git=pod_spec.git_task(discovery.git, whole=True),
        type=spec.discovery_type,
        uri=spec.uri,
        include=discovery.include,
        exclude=discovery.exclude,
        options=discovery.options,
        secret=discovery.secret_ref.name if discovery.secret_ref else None,
    )
    containers = []
    mounts = {"token": contract.TOKEN_FOLDER, "tmp": "/tmp"}
    volumes = [*pod_spec.empty_volumes("tmp"), *pod_spec.secret_volumes("secret", task.secret)]
    if task.git:
        repository = {"repository": contract.REPOSITORY_FOLDER}
        containers.append(pod_spec.fetch_container(settings.image, task, repository))
        mounts |= repository
        volumes += [*pod_spec.empty_volumes("repository"), *pod_spec.git_volumes(task.git)]
    if is_guarded(discovery, settings):
        containers += guard_containers(task, settings)
    if task.secret:
        mounts["secret"] = contract.SCAN_SECRET_FOLDER
    containers.append(pod_spec.step_container("scan", discovery.image or settings.image, task, mounts))

    template, timeout = discovery.pod_template, settings.timeout_or_default(discovery.timeout)
    pod = pod_spec.job_pod(
        job, containers, volumes, settings, template, user_id=_USER_ID, timeout=timeout, is_isolated=bool(task.git)
    )
    if discovery.service_account_name:
        pod["spec"]["serviceAccountName"] = discovery.service_account_name
    return pod
