"""Runs the step that the argument names."""

import importlib
import sys

from headwater.job.contract import JobTask, ProxyTask, ScanTask
from headwater.job.steps import run_step

_TASK_TYPES = {"fetch": JobTask, "plan": ProxyTask, "inspect": ProxyTask, "scan": ScanTask}

step = sys.argv[1]
# Only this step's module is imported: each container's start-up adds to the run.
run_step(importlib.import_module(f"headwater.job.{step}").run, _TASK_TYPES[step])
