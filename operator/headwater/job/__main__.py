import importlib
import sys

from headwater.job.contract import JobTask, ScanTask, Task
from headwater.job.steps import run_step

step = sys.argv[1]
# Only this step's module is imported: each container's start-up adds to the run.
run_step(importlib.import_module(f"headwater.job.{step}").run, {"fetch": JobTask, "scan": ScanTask}.get(step, Task))
