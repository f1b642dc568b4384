"""The operator's part in guarding a pod whose containers may hold production's credentials.

headwater.job.isolation is the pod's part, and tells how the two prove that the NetworkPolicy is enforced.
"""

from headwater.controller.jobs.job import AFTER_SWAP, Job, owned_metadata, pod_of
from headwater.controller.jobs.network_policy import ISOLATED_LABEL, allows_more_than_dns, policy_name
from headwater.controller.jobs.pod_spec import step_container
from headwater.controller.runtime.cache import CachedObject
from headwater.controller.settings import JobSettings
from headwater.job.contract import JobTask
from headwater.kube import NETWORK_POLICIES, Kube, Object
from headwater.model.base import abridged

_BEFORE_SWAP = "headwater-probe"
GUARD_CONTAINERS = (_BEFORE_SWAP, AFTER_SWAP)
_OPT_OUT = "The platform team can accept the risk with the chart's jobs.networkPolicy.requireEnforcement=false."
_MAX_NAMES = 5


def guard_containers(task: JobTask, settings: JobSettings) -> list[Object]:
    """They go after `fetch`, since the swap closes the way to Git."""
    own = JobTask(job=task.job, input_hash=task.input_hash, result_url=task.result_url, probe_port=settings.probe_port)
    steps = {_BEFORE_SWAP: "probe", AFTER_SWAP: "isolation"}
    return [step_container(step, settings.image, own, {}) | {"name": name} for name, step in steps.items()]


async def pod_awaiting_swap(kube: Kube, job: Job) -> Object | None:
    """The Job's pod, if it has passed the first half of its check, and not yet the second."""
    pod = await pod_of(kube, job) if job.is_guarded else None
    statuses = pod["status"].get("initContainerStatuses", ()) if pod else ()
    passed = {status["name"] for status in statuses if status["state"].get("terminated", {}).get("exitCode") == 0}
    return pod if _BEFORE_SWAP in passed and AFTER_SWAP not in passed else None


async def find_obstacle(kube: Kube, owner: CachedObject, pod: Object, settings: JobSettings) -> str | None:
    """Why a guarded pod must not start, as far as the operator can see by itself."""
    if settings.network_policy is None:
        return not_enforced("Jobs get no NetworkPolicy", "Set the chart's jobs.networkPolicy.enabled=true.")
    if settings.probe_port is None:
        fix = "Start the operator with --job-probe-port, and let the server listen there with --job-listen."
        return not_enforced("the pod has no port on which to test its NetworkPolicy", fix)
    labels = pod["metadata"]["labels"] | owned_metadata(owner, "")["labels"]
    others = [
        policy["metadata"]["name"]
        async for policy in kube.list(NETWORK_POLICIES, owner.key.namespace)
        if policy["metadata"]["name"] != policy_name(owner)
        and allows_more_than_dns(policy, labels, settings.network_policy.dns_ports)
    ]
    if others:
        fix = f"Add {{key: {ISOLATED_LABEL}, operator: DoesNotExist}} to the matchExpressions of its podSelector."
        return not_enforced(f"the NetworkPolicy {abridged(others, _MAX_NAMES)} would let the pod out", fix)
    return None


def not_enforced(
    fault: str, fix: str = "Use a network plugin that enforces NetworkPolicies, with no rule that lets all pods out."
) -> str:
    return (
        f"Nothing was run, because {fault}, and a Secret, ConfigMap or service account could lead it to production. "
        f"{fix} Or do without those in this object. {_OPT_OUT}"
    )
