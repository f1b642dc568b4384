"""Runs a job with Spark's reads and writes intercepted. Arguments: the number of a socket, the job, and the job's own.

The harness imports nothing else of Headwater's, so that the job's process stays the job's own.
"""

import runpy
import sys
import traceback
from pathlib import Path

from headwater.extractors.code.pyspark.harness.catalog import Catalog, Channel
from headwater.extractors.code.pyspark.harness.patches import intercept, local_session


def main() -> None:
    channel, job = Channel(int(sys.argv[1])), Path(sys.argv[2]).resolve()
    scratch = Path(channel.ask("scratch", ""))
    intercept(Catalog(local_session(scratch), channel))
    sys.argv, sys.path[:0] = sys.argv[2:], [str(job.parent), str(Path.cwd())]
    try:
        runpy.run_path(str(job), run_name="__main__")
    except SystemExit as ended:
        if ended.code:
            channel.fail(f"it ended with exit code {ended.code}" if isinstance(ended.code, int) else str(ended.code))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if _is_the_jobs(Path(frame.filename))]
        location = f"{Path(own[-1].filename).relative_to(Path.cwd())}:{own[-1].lineno}: " if own else ""
        channel.fail(f"{location}{type(error).__name__}: {next(iter(str(error).strip().splitlines()), '')}")
    channel.ask("done", "")


def _is_the_jobs(file: Path) -> bool:
    is_library = "site-packages" in str(file) or Path(__file__).parent in file.parents
    return file.is_relative_to(Path.cwd()) and not is_library


main()
