"""Authenticates a Job's pod, by sending its service account token to Kubernetes in a TokenReview."""

from headwater import api
from headwater.kube import TOKEN_REVIEWS, Kube
from headwater.model.errors import UnauthenticatedError
from headwater.server.auth import JobIdentity

_POD_NAME = "authentication.kubernetes.io/pod-name"
_SERVICE_ACCOUNT = "system:serviceaccount:"


async def review_job_token(kube: Kube, cluster: str, token: str, job: str) -> JobIdentity:
    audience = api.job_audience(job)
    spec = {"token": token, "audiences": [audience]}
    request = {"apiVersion": TOKEN_REVIEWS.api_version, "kind": "TokenReview", "metadata": {}, "spec": spec}
    review = (await kube.create(TOKEN_REVIEWS, request))["status"]
    user = review.get("user", {})
    pod = user.get("extra", {}).get(_POD_NAME, [""])[0]
    if not (
        review.get("authenticated")
        and audience in review.get("audiences", ())
        and user["username"].startswith(_SERVICE_ACCOUNT)
        and pod.rpartition("-")[0] == job
    ):
        raise UnauthenticatedError("The token does not belong to a pod of that Job.")
    return JobIdentity(cluster, namespace=user["username"].removeprefix(_SERVICE_ACCOUNT).partition(":")[0])
