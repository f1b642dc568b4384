"""Finds each call of a Python project's emitter, and follows a thin wrapper out to its own callers."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath

from mypy import nodes, types

from headwater.extractors.code.events import Emission, NameKey, declare_events, refuse_unread
from headwater.extractors.code.project import FileFilter, find_project, left_out_by, path_in_project, project_uri
from headwater.extractors.code.python.calls import Bindings, bind
from headwater.extractors.code.python.evaluator import Analysis, Evaluator
from headwater.extractors.code.python.flow import Flow
from headwater.extractors.code.python.project import Call, Project, Scope, as_function
from headwater.extractors.code.python.spec import PythonOptions
from headwater.extractors.code.python.typecheck import BrokenFile, check_project
from headwater.extractors.code.python.types import EMPTY, Shapes
from headwater.extractors.code.values import ANYTHING, Value
from headwater.extractors.sdk.inputs import Inputs, detail_in
from headwater.extractors.sdk.plan import Context, Extraction, Plan
from headwater.extractors.sdk.progress import with_progress
from headwater.model.base import abridged, located
from headwater.model.errors import InvalidInputError

_MOCKING_CALLS = ("object", "patch", "setattr", "wraps")
_MAX_WRAPPERS = 4
_MAX_HELPERS = 3

_Payload = Callable[[Bindings], Value]
"""What a call emits, given the arguments of the function around it."""


def prepare(options: PythonOptions) -> Plan:
    root, repository = find_project(options.project_root, options.repository)
    file, function = path_in_project(root, options.emitter_file_path), options.emitter_function
    uri = project_uri("python", root, repository)
    is_left_out = left_out_by(options.exclude, include_tests=options.include_tests)

    def run(context: Context) -> Extraction:
        project, broken = check_project(root)
        warnings = list(_check_broken_files(broken, file, function, is_left_out))
        emitter = _find_emitter(project, file, function, options.emitter_payload_parameter)
        search = _Search(root, project, NameKey(options.event_name_key), is_left_out)
        emissions = list(search.emissions(emitter, options.emitter_payload_parameter))
        found = declare_events(uri, emissions, repository, [*repository.notes, *warnings], context)
        refuse_unread(context.earlier(), found, root, repository, {str(one.path) for one in broken}, is_left_out)
        return found

    inputs = Inputs([root / file], (), repository, detail_in(root / file, function), names_assets=True)
    return Plan(f"{uri}?{function}", run, inputs=inputs)


def _check_broken_files(
    broken: list[BrokenFile], path: PurePosixPath, name: str, is_left_out: FileFilter
) -> Iterator[str]:
    """Yields warnings. A broken file that may call the emitter is an error, or its events would be retracted."""
    call = re.compile(rf"\b{re.escape(name.rpartition('.')[2])}\(")
    for file in broken:
        cause = located(file.cause, str(file.path), file.line)
        if file.path == path:
            raise InvalidInputError(cause)
        if not is_left_out(file.path):
            if call.search(file.text):
                raise InvalidInputError(f"{cause}; it may call the emitter, so mend or exclude it")
            yield f"{cause}; the file was passed over."


def _find_emitter(project: Project, path: PurePosixPath, name: str, parameter: str) -> nodes.FuncDef:
    """The function of that name, or Class.method. If there is none, the error says what the project has."""
    paths = sorted(project.files)
    if path not in paths:
        similar = [str(other) for other in [other for other in paths if other.name == path.name] or paths]
        raise InvalidInputError(f"The project has no file {path}; it has {abridged(similar, 10) or 'none'}.")
    functions = {
        f"{function.info.name}.{function.name}" if function.info else function.name: function
        for function, scope in project.scope_of.items()
        if scope.path == path
    }
    candidates = [name] if name in functions else [method for method in functions if method.endswith(f".{name}")]
    if len(candidates) != 1:
        fault = "several functions" if candidates else "no function"
        listed = abridged(candidates or list(functions), 30) or "none"
        raise InvalidInputError(f"{path} has {fault} {name}; it has {listed}.")
    names = [argument.variable.name for argument in functions[candidates[0]].arguments]
    if parameter not in names:
        raise InvalidInputError(f"{candidates[0]} has no parameter {parameter}; it has {', '.join(names) or 'none'}.")
    return functions[candidates[0]]


class _Search:
    def __init__(self, root: Path, project: Project, key: NameKey, is_left_out: FileFilter) -> None:
        self._root, self._project, self._key, self._is_left_out = root, project, key, is_left_out
        self._analysis = Analysis(project, Shapes(project), key.key, self._returned)
        self._emitting: set[nodes.CallExpr] = set()
        self._entered: set[nodes.FuncDef] = set()
        self._unbound: dict[Scope, Flow] = {}

    def emissions(self, emitter: nodes.FuncDef, parameter: str) -> Iterator[Emission]:
        def payload(call: Call, bound: Bindings) -> Value:
            given = self._arguments(call, emitter, bound)
            return next((given[variable] for variable in given if getattr(variable, "name", "") == parameter), ANYTHING)

        for call in with_progress(self._calls_to(emitter), "Following calls"):
            yield from self._follow(call, partial(payload, call), (emitter,))
        for call, reason in _unresolved_calls(self._project, emitter):
            if not self._is_left_out(call.scope.path):
                yield Emission(self._root / call.scope.path, call.expression.line, ANYTHING, EMPTY, reason)

    def _calls_to(self, function: nodes.FuncDef) -> list[Call]:
        calls = self._project.calls_to(function)
        for call in calls:
            if call.expression not in self._emitting:
                self._emitting.add(call.expression)
                self._unbound.pop(call.scope, None)
        return [call for call in calls if not (_calls_overridden(call) or self._is_left_out(call.scope.path))]

    def _follow(
        self, call: Call, payload: _Payload, within: tuple[nodes.FuncDef, ...], site: Call | None = None
    ) -> Iterator[Emission]:
        """A call's emissions, or its callers' if it is in a wrapper. `site` is the call that names the event."""
        events = list(self._key.events_in(payload({})))
        needs_name = any(shape.from_caller for name, _ in events for shape in name)
        needs_fields = any(event.from_caller and (event.is_open or event.members is None) for _, event in events)
        wrapper = call.scope.function
        is_followed = (needs_name or needs_fields) and wrapper not in within and len(within) <= _MAX_WRAPPERS
        if not (wrapper and is_followed and (callers := self._calls_to(wrapper))):
            file, line = self._root / (site or call).scope.path, (site or call).expression.line
            yield from (Emission(file, line, name, event) for name, event in events or [(ANYTHING, EMPTY)])
            return

        def passed(caller: Call, bound: Bindings) -> Value:
            return payload(self._arguments(caller, wrapper, bound))

        for caller in callers:
            named_at = site or (None if needs_name else call)
            yield from self._follow(caller, partial(passed, caller), (*within, wrapper), named_at)

    def _arguments(self, call: Call, function: nodes.FuncDef, bound: Bindings) -> Bindings:
        """The arguments of a call, given those of the function around it."""
        state = self._flow(call.scope, bound).before.get(call.expression, bound)
        parameters = self._analysis.parameters(function, call.expression.callee)
        return bind(parameters, call.expression, Evaluator(self._analysis, state))

    def _flow(self, scope: Scope, bound: Bindings) -> Flow:
        """Without arguments the flow is cached, so that a function with many call sites is analysed once."""
        if bound:
            return Flow(self._analysis, scope, bound, 0, self._emitting)
        if scope not in self._unbound:
            self._unbound[scope] = Flow(self._analysis, scope, {}, 0, self._emitting)
        return self._unbound[scope]

    def _returned(self, function: nodes.FuncDef, bound: Bindings, depth: int) -> Value:
        if function in self._entered or function.is_generator or len(self._entered) == _MAX_HELPERS:
            return ANYTHING
        self._entered.add(function)
        try:
            return Flow(self._analysis, self._project.scope_of[function], bound, depth, self._emitting).returned
        finally:
            self._entered.remove(function)


def _calls_overridden(call: Call) -> bool:
    """An override that hands its payload on is the emitter still. A subclass's constructor is a wrapper."""
    callee, around = call.expression.callee, call.scope.function
    return isinstance(callee, nodes.SuperExpr) and around is not None and around.name == callee.name != "__init__"


def _unresolved_calls(project: Project, emitter: nodes.FuncDef) -> Iterator[tuple[Call, str]]:
    """The calls that may reach the emitter in a way that cannot be followed, so that none is missed in silence."""
    for call in project.calls:
        callee = call.expression.callee
        name = getattr(callee, "name", None)
        if name == emitter.name and not project.callee(callee) and _may_be(emitter, call, project):
            yield call, f"it calls {name} on something whose type is not known, which may be the emitter"
        if name not in _MOCKING_CALLS and emitter in map(as_function, map(project.target, call.expression.args)):
            yield call, f"it passes {emitter.name} on as a value, which is not followed"


def _may_be(emitter: nodes.FuncDef, call: Call, project: Project) -> bool:
    callee = call.expression.callee
    type = project.type_of(callee)
    if not isinstance(type, types.AnyType):
        return type is None  # mypy takes it to be unreachable.
    if isinstance(callee, nodes.MemberExpr):
        return bool(emitter.info) and not type.missing_import_name
    # Its import failed. That may be another package's, or the emitter's module by a name that was not foreseen.
    return any(
        statement.id.rpartition(".")[2] == project.scope_of[emitter].path.stem and emitter.name in dict(statement.names)
        for statement in project.files[call.scope.path].imports
        if isinstance(statement, nodes.ImportFrom)
    )
