"""Runs the step that the argument names."""

import pkgutil
import sys

from headwater.job.contract import JobTask, ProxyTask, ScanTask
from headwater.job.steps import run_step

_STEPS = {
    "poll": ("fetch:poll", JobTask),
    "fetch": ("fetch:run", JobTask),
    "probe": ("isolation:before_swap", JobTask),
    "isolation": ("isolation:after_swap", JobTask),
    "plan": ("plan:run", ProxyTask),
    "inspect": ("inspect:run", ProxyTask),
    "scan": ("scan:run", ScanTask),
}

function, task_type = _STEPS[sys.argv[1]]
# Only this step's module is imported: each container's start-up adds to the run.
run_step(pkgutil.resolve_name(f"headwater.job.{function}"), task_type)
