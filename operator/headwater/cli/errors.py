"""Turns an error into a message and an exit code."""

import sys

from headwater.cli.options import ExitCode
from headwater.model import errors

_EXIT_CODES = {
    errors.UsageError: ExitCode.USAGE,
    errors.InvalidInputError: ExitCode.FINDING,
    errors.NotFoundError: ExitCode.FINDING,
    errors.RefusedError: ExitCode.FINDING,
}


def report_error(error: errors.HeadwaterError) -> ExitCode:
    from headwater.cli.output.terminal import printable

    lines = error.args if isinstance(error, errors.ProblemsError) else [str(error)]
    print("Error:", "\n".join(map(printable, lines)), file=sys.stderr)
    return next((code for kind, code in _EXIT_CODES.items() if isinstance(error, kind)), ExitCode.UNABLE)
