"""The subcommands of `register` and `check`: one for each installed extractor, with flags made from its options."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_origin

import typer
from typer.core import TyperGroup

from headwater.model.errors import UnavailableError, UsageError

if TYPE_CHECKING:
    from headwater.extractors.sdk.options import Option
    from headwater.extractors.sdk.spec import ExtractorSpec

_MORE = "more_values"
"""An option takes one value, so those after the first arrive as this hidden argument."""


def extractor_group(verb: Callable[..., None]) -> type[TyperGroup]:
    """`verb` takes an Extractor, and then its own flags by keyword.

    A subcommand is built when it is asked for, so that other commands load no extractor, and this one only its own.
    """

    class Extractors(TyperGroup):
        def list_commands(self, ctx: Any) -> list[str]:
            from headwater.extractors.sdk.registry import extractor_names

            return extractor_names()

        def get_command(self, ctx: Any, cmd_name: str) -> Any:
            from headwater.extractors.sdk.registry import find_extractor
            from headwater.model.base import unknown

            app = typer.Typer(add_completion=False, rich_markup_mode=None)
            try:
                spec = find_extractor(cmd_name)
            except UnavailableError as error:
                _add_broken_command(app, cmd_name, error)  # The list of all must still show the others.
            else:
                if spec is None:
                    raise UsageError(f"{cmd_name}: {unknown('extractor', cmd_name, self.list_commands(ctx))}")
                is_hidden = self.name == "check" and not spec.checks
                app.command(cmd_name, help=spec.summary, hidden=is_hidden)(_command(spec, verb))
            return typer.main.get_command(app)

    return Extractors


def _command(spec: "ExtractorSpec", verb: Callable[..., None]) -> Callable[..., None]:
    from headwater.extractors.sdk.options import Variadic

    options = spec.options.describe("command")
    variadic = next((option.name for option in options if option.mark(Variadic)), None)
    parameters = [_flag(option) for option in options]
    if variadic:
        more = Annotated[list[str] | None, typer.Argument(hidden=True, metavar="PATH")]
        parameters.append(inspect.Parameter(_MORE, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=more))
    parameters.append(inspect.Parameter("command_context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context))
    _, *verb_parameters = inspect.signature(verb).parameters.values()

    def command(*, command_context: typer.Context, **given: Any) -> None:
        from headwater.ingest import Extractor

        values = {}
        for option in options:
            value, source = given.pop(option.name), command_context.get_parameter_source(option.name)
            if option.name == variadic and (more := given.pop(_MORE)):
                values[option.spelling("command")] = [*(value or ()), *more]
            elif source and source.name != "DEFAULT":  # The model has the defaults.
                values[option.spelling("command")] = value
        verb(Extractor.prepare(spec, spec.options.parse(values, "command")), **given)

    command.__signature__ = inspect.Signature([*parameters, *verb_parameters])  # type: ignore[attr-defined]
    return command


def _flag(option: "Option") -> inspect.Parameter:
    from headwater.extractors.sdk.options import FromVariable, Metavar

    metavar, variable = option.mark(Metavar), option.mark(FromVariable)
    name = option.spelling("command")
    flag = typer.Option(
        f"{name}/--no-{name[2:]}" if option.type is bool and option.default is not False else name,
        help=option.field.description,
        metavar=metavar.text if metavar else None,
        envvar=variable.name if variable else None,
        min=option.limit("ge"),
        max=option.limit("le"),
    )
    shown = option.default if type(option.default) in (str, int, float, bool) else None
    default = inspect.Parameter.empty if option.field.is_required() else shown
    annotation = Annotated[_command_line_type(option.type), flag]  # type: ignore[valid-type]
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _command_line_type(hint: Any) -> Any:
    """How many values the flag takes. What the command line has no type for is text, for the model to parse."""
    if get_origin(hint) in (list, dict):
        return list[str]
    if get_origin(hint) is tuple:
        return tuple[*(str for _ in get_args(hint))]  # type: ignore[misc]
    return hint if hint in (bool, int, float, Path) or get_origin(hint) is Literal else str


def _add_broken_command(app: typer.Typer, name: str, error: UnavailableError) -> None:
    @app.command(name, help=str(error), context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
    def fail() -> None:
        raise error
