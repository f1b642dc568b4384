"""All the SQL that a hook's template may give. dbt does not compile hooks, and nothing is run here.

Each branch counts, macros that only write text are followed, and `UNKNOWN` stands for anything else.
"""

from collections.abc import Iterable, Mapping

import jinja2
from jinja2 import nodes as jinja

from headwater.extractors.dbt.manifest import Manifest, Node
from headwater.extractors.dbt.project import Project, resolve_call
from headwater.extractors.dbt.queries import TEMPLATES, UNKNOWN

_MAX_CALLS = 100
_UNKNOWN_STATEMENT = f";{UNKNOWN};"
_RUN_NO_SQL = ("log", "print", "var", "env_var", "config", "ref", "source")

_Value = str | Node
_Names = Mapping[str, _Value]


class HookTemplates:
    def __init__(self, project: Project, manifest: Manifest) -> None:
        self._project = project
        self._macros: dict[str, str] = {}
        for macro in manifest.macros.values():
            self._macros[f"{macro.package_name}.{macro.name}"] = macro.macro_sql
        self._calls = 0

    def sql(self, template: str, node: Node) -> str:
        self._calls = 0
        names: dict[str, _Value] = {"this": node} if node.resource_type != "operation" else {}
        try:
            return self._text(TEMPLATES.parse(template).body, names, node)
        except (jinja2.TemplateSyntaxError, RecursionError):
            return UNKNOWN

    def _text(self, parts: Iterable[jinja.Node], given: _Names, node: Node) -> str:
        text, names = "", dict(given)
        for part in parts:
            match part:
                case jinja.Output():
                    text += "".join(self._written(self._value(one, names, node)) for one in part.nodes)
                case jinja.If():
                    branches = (part.body, *(other.body for other in part.elif_), part.else_)
                    text += ";".join(self._text(body, names, node) for body in branches if body)
                case jinja.For():
                    loop = dict.fromkeys(
                        (name.name for name in part.find_all(jinja.Name) if name.ctx == "store"), UNKNOWN
                    )
                    text += self._text(part.body, names | loop, node)
                case jinja.Assign(target=jinja.Name(name=name)) if not _may_run_sql(part):
                    names[name] = self._value(part.node, names, node)
                case jinja.AssignBlock(target=jinja.Name(name=name)):
                    names[name] = self._text(part.body, names, node)
                case jinja.ExprStmt(node=jinja.Call(node=jinja.Name(name="run_query"))):
                    text += self._written(self._value(part.node, names, node))
                case _ if _may_run_sql(part):
                    text += _UNKNOWN_STATEMENT
        return text

    def _value(self, part: jinja.Node, names: _Names, node: Node) -> _Value:
        match part:
            case jinja.TemplateData():
                return part.data
            case jinja.Const():
                return str(part.value)
            case jinja.Name():
                return names.get(part.name, UNKNOWN)
            case jinja.Concat():
                return "".join(self._written(self._value(one, names, node)) for one in part.nodes)
            case jinja.Getattr() if isinstance(relation := self._value(part.node, names, node), Node):
                name = self._project.name_of(relation)
                levels = dict(zip(("name", "schema", "database"), reversed(name), strict=False))
                return (levels | {"table": name[-1], "identifier": name[-1]}).get(part.attr, UNKNOWN)
            case jinja.Call(node=jinja.Name(name="ref" | "source" as function)):
                arguments = [self._written(self._value(one, names, node)) for one in part.args]
                return resolve_call(function, arguments, "", self._project.with_relations) or UNKNOWN
            case jinja.Call(node=jinja.Name(name="run_query"), args=[query]):
                return f";{self._written(self._value(query, names, node))};"
            case jinja.Call(node=jinja.Name(name="log" | "print")):
                return ""
            case jinja.Call(node=jinja.Name(name=called)):
                own = (f"{package}.{called}" for package in (node.package_name, self._project.root_package))
                return self._call(next(filter(self._macros.__contains__, own), ""), part, names, node)
            case jinja.Call(node=jinja.Getattr(node=jinja.Name(name=package), attr=called)):
                return self._call(f"{package}.{called}", part, names, node)
        return UNKNOWN

    def _call(self, name: str, call: jinja.Call, names: _Names, node: Node) -> str:
        self._calls += 1
        macro = TEMPLATES.parse(self._macros.get(name, "")).find(jinja.Macro) if self._calls <= _MAX_CALLS else None
        if not macro:
            return UNKNOWN
        parameters = [one.name for one in macro.args]
        given = dict(zip(reversed(parameters), reversed(macro.defaults), strict=False))
        given |= dict(zip(parameters, call.args, strict=False)) | {one.key: one.value for one in call.kwargs}
        inner = {key: value for key, value in names.items() if key == "this"}
        return self._text(macro.body, inner | {key: self._value(one, names, node) for key, one in given.items()}, node)

    def _written(self, value: _Value) -> str:
        return value if isinstance(value, str) else self._project.warehouse.in_sql(self._project.name_of(value))


def _may_run_sql(part: jinja.Node) -> bool:
    calls = (call.node for call in part.find_all(jinja.Call))
    return any(not (isinstance(called, jinja.Name) and called.name in _RUN_NO_SQL) for called in calls)
