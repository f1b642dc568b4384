"""Reads the public surface of whichever Headwater is imported, through public doors alone."""

import inspect
import typing

import pydantic
import typer
import yaml

import headwater
from headwater import extract, sdk
from headwater.cli.main import app
from tests.integration.promises.running import CHECKOUT
from tests.integration.promises.snapshot import BOUNDS, traits


def commands():
    return dict(_command("headwater", typer.main.get_command(app), None))


def _command(name, command, parent):
    context = typer.Context(command, parent=parent)
    yield name, {}
    arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    for parameter in command.params:
        spellings = [*parameter.opts, *parameter.secondary_opts]
        stated = traits(
            takes=0 if getattr(parameter, "is_flag", False) else abs(parameter.nargs),
            repeats=parameter.multiple or parameter.nargs == -1,
            required=parameter.required,
            default=None if parameter.required else parameter.get_default(context),
            choices=sorted(parameter.type_descriptor.choices or ()),
            minimum=parameter.min,
            maximum=parameter.max,
            variables=[parameter.envvar] if isinstance(parameter.envvar, str) else parameter.envvar,
        )
        if stated["takes"] == 1:
            del stated["takes"]
        if parameter in arguments:
            yield f"{name} ARGUMENT{arguments.index(parameter) + 1}", stated
        else:
            flag = next((spelling for spelling in spellings if spelling.startswith("--")), spellings[0])
            yield f"{name} {flag}", stated | traits(aliases=sorted(set(spellings) - {flag}))
    for child in command.list_commands(context) if hasattr(command, "list_commands") else ():
        yield from _command(f"{name} {child}", command.get_command(context, child), context)


def routes(server):
    openapi = server.get("/api/v1/openapi.json").json()
    found = {}
    for path, operations in sorted(openapi["paths"].items()):
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            found[route] = {}
            for parameter in operation.get("parameters", ()):
                name = f"{route} {parameter['in']}:{parameter['name']}"
                found |= _fields(name, parameter["schema"], openapi, required=parameter.get("required"))
            body = operation.get("requestBody", {})
            for media, content in body.get("content", {}).items():
                found |= _fields(_body(route, "body", media), content["schema"], openapi, required=body.get("required"))
            for status, response in operation["responses"].items():
                if status.startswith("2"):
                    found[f"{route} {status}"] = {}
                    for media, content in response.get("content", {}).items():
                        name = _body(route, status, media)
                        found |= _fields(name, content.get("schema", {}), openapi, is_answer=True)
    return found


def _body(route, name, media):
    return f"{route} {name}" if media == "application/json" else f"{route} {name}({media})"


def crds():
    found = {}
    for file in sorted(CHECKOUT.glob("crds/*.yaml")):
        spec = yaml.safe_load(file.read_text())["spec"]
        names = spec["names"]
        for version in filter(lambda version: version["served"], spec["versions"]):
            kind = f"{version['name']}/{names['kind']}"
            aliases = [*names.get("shortNames", ()), *names.get("categories", ())]
            found[kind] = traits(group=spec["group"], plural=names["plural"], scope=spec["scope"], aliases=aliases)
            schema = version["schema"]["openAPIV3Schema"]
            for name, part in schema["properties"].items():
                required = name in schema.get("required", ())
                found |= _fields(f"{kind}.{name}", part, schema, required=required, is_answer=name == "status")
    return found


def chart():
    folder = CHECKOUT / "charts/headwater"
    schema = yaml.safe_load((folder / "values.schema.json").read_text())
    found = _fields("values", schema, schema)
    for name, default in _leaves("values", yaml.safe_load((folder / "values.yaml").read_text())):
        found[name] = found.get(name, {}) | traits(default=default)
    return found


def _leaves(name, value):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(f"{name}.{key}", inner)
    else:
        yield name, value


def _fields(name, schema, document, *, required=False, is_answer=False, within=()):
    """Flattens a JSON Schema to paths. References are followed, so the names of classes do not show."""
    variants = list(_variants(schema, document))
    typed = [variant for variant in variants if variant.get("type") != "null"]
    kinds = [variant.get("type") for variant in variants]
    types = sorted({one for kind in kinds for one in ([kind] if isinstance(kind, str) else kind)}) if all(kinds) else []
    listed = [variant.get("enum", [variant["const"]] if "const" in variant else []) for variant in typed]
    choices = sorted({choice for choices in listed for choice in choices}, key=str) if all(listed) else []
    if is_answer:
        found = {name: traits(returns=types, always=required, values=choices)}
    else:
        only = typed[0] if len(typed) == 1 else {}
        stated = traits(
            accepts=types,
            required=required,
            default=schema.get("default"),
            choices=choices,
            rules=[rule["rule"] for rule in only.get("x-kubernetes-validations", ())],
            open=only.get("x-kubernetes-preserve-unknown-fields"),
            **{limit: only.get(limit) for limit in ("pattern", *BOUNDS)},
        )
        found = {name: stated}
    for variant in typed:
        reference = variant.get("$ref")
        if reference and reference in within:
            continue
        parts = {f".{key}": part for key, part in variant.get("properties", {}).items()}
        parts |= {"[]": variant.get("items"), ".*": variant.get("additionalProperties")}
        for suffix, part in parts.items():
            if isinstance(part, dict):
                needed = suffix[1:] in variant.get("required", ())
                inside = (*within, reference)
                found |= _fields(name + suffix, part, document, required=needed, is_answer=is_answer, within=inside)
    return found


def _variants(schema, document):
    if reference := schema.get("$ref"):
        target = document
        for key in reference.split("/")[1:]:
            target = target[key]
        yield from (variant | {"$ref": reference} for variant in _variants(target, document))
    elif "type" not in schema and (options := schema.get("anyOf") or schema.get("oneOf")):
        for option in options:
            yield from _variants(option, document)
    else:
        yield schema


def python():
    found = {}
    for module in (headwater, extract, sdk):
        for name in sorted(module.__all__):
            found |= _member(f"{module.__name__}.{name}", getattr(module, name))
    return found


def _member(name, member):
    yield name, {}
    if inspect.isclass(member) and issubclass(member, BaseException):
        bases = [base.__name__ for base in member.__mro__[1:] if base.__name__ in (*headwater.__all__, "Exception")]
        yield name, traits(bases=sorted(bases))
    elif inspect.isclass(member) and issubclass(member, pydantic.BaseModel):
        yield from _attributes(name, member, ())
    elif member is headwater.Client:
        yield from _parameters(name, member)
        for method, function in inspect.getmembers(member, inspect.isfunction):
            if method in ("__enter__", "__exit__"):
                yield f"{name}.{method}", {}
            elif not method.startswith("_"):
                yield f"{name}.{method}", {}
                yield from _parameters(f"{name}.{method}", function.__get__(object()))
    elif inspect.isfunction(member):
        yield from _parameters(name, member)


def _parameters(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values(), start=1):
        if parameter.kind is parameter.VAR_KEYWORD:
            for keywords in typing.get_args(parameter.annotation):  # Unpack[a TypedDict]
                yield from ((f"{name} {key}", traits(unstatedDefault=True)) for key in keywords.__annotations__)
        else:
            required = parameter.default is parameter.empty
            stated = traits(
                position=None if parameter.kind is parameter.KEYWORD_ONLY else position,
                positionalOnly=parameter.kind is parameter.POSITIONAL_ONLY,
                required=required,
                default=None if required else parameter.default,
            )
            yield f"{name} {parameter.name}", stated


def _attributes(name, model, within):
    """One line for each model that an answer holds, by the path that leads to it."""
    yield name, traits(fields=sorted([*model.model_fields, *model.model_computed_fields]))
    for field, info in model.model_fields.items():
        for inner in _models(info.annotation):
            if inner not in (*within, model):
                yield from _attributes(f"{name}.{field}", inner, (*within, model))


def _models(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, pydantic.BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models(argument)
