"""Node.js, the TypeScript compiler, and the analytics packages that the tests' projects import."""

import functools
import os
import ssl
from pathlib import Path

from dev import CACHE, tools
from dev.shell import run

_PACKAGES = (
    *("typescript@6.0.3", "@types/node@20.19.43", "prettier@3.6.2"),
    *("@segment/analytics-next@1.84.3", "@segment/analytics-node@3.1.0"),
    *("@amplitude/analytics-browser@2.52.0", "@amplitude/analytics-node@1.5.83"),
)


@functools.cache
def environment() -> dict[str, str]:
    programs = tools.from_conda("nodejs", ("nodejs 22.*",)) / "bin"
    trust = {"NODE_EXTRA_CA_CERTS": authorities} if (authorities := ssl.get_default_verify_paths().cafile) else {}
    caches = {"npm_config_cache": str(CACHE / "npm"), "NODE_COMPILE_CACHE": str(CACHE / "npm/compiled")}
    return {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", **caches, **trust}


def packages() -> Path:
    """A folder with a node_modules in it."""

    def install(folder: Path) -> None:
        flags = ("--ignore-scripts", "--no-audit", "--no-fund", f"--prefix={folder}")
        run("npm", "install", *flags, *_PACKAGES, env=os.environ | environment())

    return tools.cached(CACHE / "tools/npm-packages", "the npm packages", " ".join(_PACKAGES), install)
