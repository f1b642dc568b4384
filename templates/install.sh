#!/bin/sh
# Installs this checkout of Headwater, with its pinned dependencies, into the folder $1.
set -eu
cd "$(dirname "$0")/.."

# uv installs sooner than pip, and fetches a Python if the machine's is too old. It does not read pip's settings.
if [ -n "${PIP_INDEX_URL:-}" ]; then
  export UV_DEFAULT_INDEX="${UV_DEFAULT_INDEX:-$PIP_INDEX_URL}"
fi
if ! command -v uv > /dev/null; then
  python3 -m pip install --quiet --upgrade --target "$1-uv" --constraint constraints.txt uv
  PATH="$1-uv/bin:$PATH"
fi
uv venv --quiet --allow-existing "$1"
uv pip install --quiet --python "$1" --constraint constraints.txt ".[ci${HEADWATER_CI_EXTRAS:+,$HEADWATER_CI_EXTRAS}]"
