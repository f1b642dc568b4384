"""Runs a job with Spark's reads and writes intercepted. Arguments: the number of a socket, the job, and the job's own.

The harness imports nothing else of Headwater's, so that the job's process stays the job's own.
"""

import runpy
import sys
import traceback
from pathlib import Path

from headwater.extractors.code.pyspark.harness.catalog import Catalog
from headwater.extractors.code.pyspark.harness.channel import Channel
from headwater.extractors.code.pyspark.harness.patches import intercept, local_session


def main() -> None:
    channel, job = Channel(int(sys.argv[1])), Path(sys.argv[2]).resolve()
    scratch = Path(channel.ask("scratch", ""))
    catalog = Catalog(local_session(scratch), channel)
    intercept(catalog)
    sys.argv, sys.path[:0] = sys.argv[2:], [str(job.parent), str(Path.cwd())]
    try:
        runpy.run_path(str(job), run_name="__main__")
    except SystemExit as ended:
        if ended.code:
            channel.fail(f"it ended with exit code {ended.code}" if isinstance(ended.code, int) else str(ended.code))
    except Exception as error:
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if Path(frame.filename).is_relative_to(Path.cwd())
        ]
        own = [
            frame
            for frame in frames
            if "site-packages" not in frame.filename and Path(__file__).parent not in Path(frame.filename).parents
        ]
        location = f"{Path(own[-1].filename).relative_to(Path.cwd())}:{own[-1].lineno}: " if own else ""
        channel.fail(f"{location}{type(error).__name__}: {next(iter(str(error).strip().splitlines()), '')}")
    channel.ask("done", "")


main()
