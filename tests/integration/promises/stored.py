"""Asks a stored catalog a question, and compares the answer with the release's."""

from pathlib import Path

from tests.integration.promises.running import answer


def ask(question, server, token):
    """A question is a command, or a method and a route, perhaps with the file to send."""
    if not question.startswith(("GET ", "POST ")):
        return answer(question, HEADWATER_CATALOG=str(server.base_url), HEADWATER_TOKEN=token)
    method, route, *file = question.split()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    body = Path(*file).read_bytes() if file else None
    response = server.request(method, f"/api/v1{route}", headers=headers, content=body)
    assert response.is_success, f"{question}: {response.text}"
    return response.json() if response.content else None


def differences(released, today, path=""):
    """Objects may gain fields. All else must be equal."""
    if isinstance(released, dict) and isinstance(today, dict):
        for key, value in released.items():
            yield from differences(value, today[key], f"{path}.{key}") if key in today else [f"{path}.{key} is gone"]
    elif isinstance(released, list) and isinstance(today, list) and len(released) == len(today):
        for index, pair in enumerate(zip(released, today, strict=True)):
            yield from differences(*pair, f"{path}[{index}]")
    elif released != today or isinstance(released, bool) != isinstance(today, bool):
        yield f"{path} was {released!r:.300}, and is {today!r:.300}"
