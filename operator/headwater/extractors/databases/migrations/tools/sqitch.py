"""Sqitch: the deploy scripts in the order of the plan, with the folders and variables of sqitch.conf."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from headwater.extractors.databases.migrations.dialect import MigrationDialect
from headwater.extractors.databases.migrations.layout import Layout, file_name, folder_of
from headwater.extractors.databases.migrations.script import MigrationError, Step, quoted, script_text
from headwater.model.base import unique
from headwater.model.databases import Recipe

CONFIG, _PLAN, _TARGET = "sqitch.conf", "sqitch.plan", "sqitch.target"
_WAY_OUT = "run Sqitch itself against the proxy: as a container, or before a command without --migrations"
_STAND_IN = "give a folder that holds both, or create what it needs in bootstrap.sql (--bootstrap-sql)"
_ENGINES = {"postgres": "pg", "mysql": "mysql", "mariadb": "mysql"}
_URI_ENGINES = {"pg": r"db:(?:pg|pgsql|postgres|postgresql):", "mysql": r"db:(?:mysql|maria|mariadb):"}

_SECTION = re.compile(r'\s*\[\s*(?P<name>[\w.-]+)(?:\s+"(?P<sub>[^"]*)")?\s*\]')
_SETTING = re.compile(
    r'\s*(?:(?P<key>[A-Za-z_][\w-]*)\s*(?:=(?P<value>(?:\\.|"(?:\\.|[^"\\])*"|[^"\\#;])*+))?)?(?:[#;].*)?'
)
_PRAGMA = re.compile(r"%\s*(?P<name>[^\s=]+)(?:\s*=\s*(?P<value>.+))?")
_ENTRY = re.compile(
    r"(?P<mark>[@+-]?)\s*(?P<name>[^\s:@\\\[]+)\s+(?:\[(?P<needs>[^\]]*)\]\s*)?\d{4}-\d\d-\d\dT\S+Z\s.*>"
)
_NEED = re.compile(r"(?P<conflicts>!?)(?:(?P<project>[^:@]+):)?(?P<change>[^:@]*)(?:@(?P<tag>[^:@]+))?")
_INCLUDES = {
    "pg": r"^[ \t]*\\(?:(?P<beside>ir|include_relative)|i|include)[ \t]+(?P<path>\S.*?)[ \t;]*$",
    "mysql": r"(?:\A|(?<=;))\s*?^[ \t]*(?P<beside>(?!))?(?:source|\\\.)[ \t]+(?P<path>\S.*?)[ \t;]*$",
}
_MAX_DEPTH = 20
_MAX_PARTS = 100_000


@dataclass
class _Change:
    name: str
    line: int
    needs: list[re.Match[str]]
    rework_tags: list[str] = field(default_factory=list)
    """If it was reworked later, the tags in between. Its script is named for one of them."""


class _Project:
    def __init__(self, folder: str, files: Mapping[str, bytes], recipe: Recipe, dialect: MigrationDialect) -> None:
        self.folder, self.files, self.dialect, self.engine = folder, files, dialect, _ENGINES[dialect.engine]
        self.config_file = self._path(CONFIG)
        self.config = _read_config(self.config_file, files.get(self.config_file, b""))
        given = dict(recipe.placeholders)
        self.target = self._target(given.pop(_TARGET, ""))
        self.top = self._setting("top_dir") or "."
        self.plan = self._path(self._setting("plan_file") or f"{self.top}/{_PLAN}")
        self.variables = {"registry": self._setting("registry") or "sqitch"} if self.engine == "pg" else {}
        for section in ("core", "deploy", f"engine.{self.engine}", f"target.{self.target}"):
            self.variables |= self.config.get(f"{section}.variables", {})
        self.variables |= given
        self.included: list[str] = []
        self.name, self.changes = _read_plan(self.plan, files[self.plan]) if self.plan in files else ("", [])

    def steps(self) -> Iterator[Step]:
        for change in self.changes:
            if (name := self._script(change)) not in self.files:
                raise MigrationError(f"the script {name} is not among the migrations", self.plan, change.line)
            first, *others = self._parts(name, ())
            yield replace(first, joins=False, session=self._session())
            yield from others
            if self.engine == "pg":  # Sqitch lets psql exit, which drops a transaction that was left open.
                yield Step(name, "ROLLBACK;", self.dialect, transaction=False, joins=True)

    def _path(self, *parts: str) -> str:
        return posixpath.normpath(posixpath.join(self.folder, *parts))

    def _target(self, given: str) -> str:
        """The one that was named, or else the default one for this engine."""
        if given and f"target.{given}" not in self.config:
            raise MigrationError(f"has no target {given}, which the placeholder {_TARGET} names", self.config_file)
        default = self._value("core", "target")
        is_ours = re.match(_URI_ENGINES[self.engine], self._value(f"target.{default}", "uri") or default, re.IGNORECASE)
        return given or (default if is_ours else self._value(f"engine.{self.engine}", "target"))

    def _value(self, section: str, key: str) -> str:
        return next((value for name, value in self.config.get(section, {}).items() if name.lower() == key), "")

    def _setting(self, key: str) -> str:
        values = (self._value(section, key) for section in (f"target.{self.target}", f"engine.{self.engine}", "core"))
        return next(filter(None, values), "")

    def _script(self, change: _Change) -> str:
        if change.rework_tags:
            folder = self._setting("reworked_deploy_dir") or f"{self._setting('reworked_dir') or self.top}/deploy"
        else:
            folder = self._setting("deploy_dir") or f"{self.top}/deploy"
        names = [f"{change.name}@{tag}" for tag in change.rework_tags] or [change.name]
        paths = [self._path(folder, f"{name}.{self._setting('extension') or 'sql'}") for name in names]
        if not any("/" in name for name in self.files):  # The keys of a ConfigMap.
            paths += [file_name(path) for path in paths]
        return next((path for path in paths if path in self.files), paths[0])

    def _session(self) -> str:
        """Sqitch gives its variables to psql, and makes them user variables in MySQL."""
        values = {
            name: quoted(value.replace("\\", "\\\\").replace("\n", "\\n")) for name, value in self.variables.items()
        }
        if self.engine == "pg":
            return "\n".join(f"\\set {name} {value}" for name, value in values.items() if re.fullmatch(r"\w+", name))
        return " ".join(f"SET @{self.dialect.quote(name)} = {value};" for name, value in values.items())

    def _parts(self, name: str, above: tuple[str, ...]) -> Iterator[Step]:
        """A script in one session with the files that it includes."""
        step = Step(name, script_text(name, self.files[name]), self.dialect, transaction=False, joins=True)
        if "\\set" not in step.code and "\\gset" not in step.code:  # Filled in, they show which roles to create.
            edits = self.dialect.client_variables(step, self.variables)
            step = step.edited(edit for edit in edits if step.kind_at(edit[0][0]) == "code" and "\n" not in edit[1])
        position = 0
        for found in step.find(_INCLUDES[self.engine]):
            written = step.sql[slice(*found.span("path"))].strip("'")
            path = posixpath.normpath(posixpath.join(folder_of(name) if found["beside"] else self.folder, written))
            if path not in self.files:
                raise step.error(f"reads {written}, which is not among the migrations", found.start("path"))
            if path in (*above, name) or len(above) > _MAX_DEPTH or len(self.included) > _MAX_PARTS:
                raise step.error(f"reads {written} in a loop, or too often", found.start("path"))
            self.included.append(path)
            yield replace(step, sql=step.sql[position : found.start()], first_line=step.line_at(position))
            yield from self._parts(path, (*above, name))
            position = found.end()
        yield replace(step, sql=step.sql[position:], first_line=step.line_at(position))


def recognises(files: Mapping[str, bytes]) -> bool:
    return any(file_name(name) in (_PLAN, CONFIG) for name in files)


def names_one_of(content: bytes, files: Collection[str]) -> bool:
    """Whether these settings have one of the files for a plan."""
    sections = _read_config(CONFIG, content).values()
    plans = (each.get("plan_file") or f"{each.get('top_dir', '.')}/{_PLAN}" for each in sections)
    return any(posixpath.normpath(plan) in files for plan in plans)


def arrange(files: Mapping[str, bytes], recipe: Recipe, dialect: MigrationDialect) -> Layout:
    if dialect.engine not in _ENGINES:
        raise MigrationError("Sqitch does not deploy to SQL Server")
    main, others = _projects(files, recipe, dialect)
    order: list[_Project] = []
    missing: list[str] = []

    def add(project: _Project) -> None:
        """After the projects that it needs."""
        for name in _needed(project):
            if name in others:
                add(others.pop(name))
            elif name not in known and not recipe.bootstrap.sql:
                missing.append(f"{project.plan} needs the project {name}, which is not here; {_STAND_IN}")
        order.append(project)

    known = {main.name, *others}
    add(main)
    steps = [step for project in order for step in project.steps()]
    read = [name for project in order for name in (project.plan, project.config_file, *project.included)]
    unused = list(files)  # Sqitch runs nothing that its plan does not name.
    return Layout(steps=steps, settings=[*read, *(step.file for step in steps)], unused=unused, warnings=missing)


def _projects(
    files: Mapping[str, bytes], recipe: Recipe, dialect: MigrationDialect
) -> tuple[_Project, dict[str, _Project]]:
    """The project to deploy, and by their names the others in the folder."""
    configured = sorted({folder_of(name) for name in files if file_name(name) == CONFIG})
    found = [_Project(folder, files, recipe, dialect) for folder in configured]
    if found and not found[0].name and not found[0].folder:
        raise MigrationError(f"its plan for {found[0].engine}, {found[0].plan}, is not among the migrations", CONFIG)
    plans = [name for name in sorted(files) if file_name(name) == _PLAN and name not in {each.plan for each in found}]
    found += [_Project(folder_of(name), files, recipe, dialect) for name in plans if folder_of(name) not in configured]
    # A project may have a folder for each engine.
    ours = {label for labels in dialect.labels for label in labels}
    found.sort(key=lambda project: (project.folder not in configured, not ours & set(project.folder.split("/"))))
    projects: dict[str, _Project] = {}
    for project in found:
        first = projects.setdefault(project.name, project)
        if project.name and first is not project and first.folder and not ours & set(first.folder.split("/")):
            raise MigrationError(f"is a plan of {project.name}, as {first.plan} is; point at one folder", project.plan)
    projects.pop("", None)
    needed = {name for project in projects.values() for name in _needed(project)}
    tops = [each for each in projects.values() if not each.folder] or [
        projects[name] for name in projects.keys() - needed
    ]
    if len(tops) != 1:
        cause = "there are several Sqitch projects" if projects else f"there is no {_PLAN} among the migrations"
        raise MigrationError(f"{cause}; point at the folder in which you run Sqitch")
    return projects.pop(tops[0].name), projects


def _needed(project: _Project) -> list[str]:
    needs = (need for change in project.changes for need in change.needs if not need["conflicts"])
    return unique(need["project"] for need in needs if need["project"] not in (None, project.name))


def _read_plan(name: str, content: bytes) -> tuple[str, list[_Change]]:
    project = ""
    changes: list[_Change] = []
    tags: list[str] = []
    latest: dict[str, tuple[_Change, int]] = {}  # Each change, and how many tags came before it.
    for number, written in enumerate(script_text(name, content).split("\n"), 1):
        line = written.partition("#")[0].strip()
        if pragma := _PRAGMA.fullmatch(line):
            project = pragma["value"] if pragma["name"] == "project" else project
        elif (entry := _ENTRY.fullmatch(line)) and entry["mark"] == "@":
            tags.append(entry["name"])
        elif entry and entry["mark"] == "-":
            raise MigrationError(f"a change that reverts is not supported; {_WAY_OUT}", name, number)
        elif entry:
            needs = [_NEED.fullmatch(need) for need in (entry["needs"] or "").split()]
            if not all(needs):
                raise MigrationError(f"cannot read the dependencies of {entry['name']}", name, number)
            change = _Change(entry["name"], number, list(filter(None, needs)))
            for need in change.needs:
                is_there = need["change"] in latest if need["change"] else need["tag"] in tags
                is_checked = need["project"] in (None, project) and not re.fullmatch("[0-9a-f]{40}", need["change"])
                if is_checked and is_there == bool(need["conflicts"]):
                    cause = "conflicts with {}, which comes" if is_there else "needs {}, which does not come"
                    raise MigrationError(f"{change.name} {cause.format(need[0].lstrip('!'))} before it", name, number)
            if change.name in latest:
                earlier, since = latest[change.name]
                earlier.rework_tags = tags[since:][::-1]
                if not earlier.rework_tags:
                    raise MigrationError(
                        f"{change.name} is on line {earlier.line} too, with no tag between", name, number
                    )
            changes.append(change)
            latest[change.name] = change, len(tags)
        elif line:
            raise MigrationError("is not a change, a tag or a pragma, as Sqitch writes them", name, number)
    if not project:
        raise MigrationError("has no %project pragma", name)
    return project, changes


def _read_config(name: str, content: bytes) -> dict[str, dict[str, str]]:
    """Git's format. A section is named as in `engine.pg.variables`."""
    sections: dict[str, dict[str, str]] = {}
    section: dict[str, str] = {}
    for number, line in enumerate(re.split(r"(?<!\\)\n", script_text(name, content)), 1):
        heading = _SECTION.match(line)
        if heading and heading["name"].lower() == "include":
            raise MigrationError(f"[include] is not supported; {_WAY_OUT}", name, number)
        if heading:
            section = sections.setdefault(".".join(filter(None, (heading["name"].lower(), heading["sub"]))), {})
        if not (setting := _SETTING.fullmatch(line[heading.end() if heading else 0 :].replace("\\\n", ""))):
            raise MigrationError("is neither a section nor a setting", name, number)
        if setting["key"]:
            section[setting["key"]] = re.sub(r'\\.|"(?:\\.|[^"\\])*"', _unescaped, (setting["value"] or "").strip())
    return sections


def _unescaped(found: re.Match[str]) -> str:
    """Unlike Git, Sqitch keeps the backslash of a quote between quotes."""
    if found[0].startswith('"'):
        return re.sub(r"\\[nt\\]", _unescaped, found[0][1:-1])
    return {"n": "\n", "t": "\t"}.get(found[0][1], found[0][1])
