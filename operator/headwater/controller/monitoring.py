"""What the controller serves to Prometheus and to the kubelet's probe."""

from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest


def create_monitoring_app() -> FastAPI:
    """Both routes run on the event loop, so a loop that is stuck fails the probe. The database has no part in it."""
    app = FastAPI(openapi_url=None)

    @app.get("/healthz")
    async def alive() -> str:
        return "ok"

    @app.get("/metrics")
    async def metrics() -> Response:
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    return app
