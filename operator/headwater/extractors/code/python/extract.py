"""Finds the events that a Python project emits."""

from headwater.extractors.code.events import NameKey, declare_events, find_project, path_in_project, project_uri
from headwater.extractors.code.python.calls import Emitter, find_emissions
from headwater.extractors.code.python.spec import PythonOptions
from headwater.extractors.sdk.plan import Context, Extraction, Plan


def prepare(options: PythonOptions) -> Plan:
    root, repository = find_project(options.project_root, options.repository)
    file = path_in_project(root, options.emitter_file_path)
    emitter = Emitter(file, options.emitter_function, options.emitter_payload_parameter)
    uri = project_uri("python", root, repository)

    def run(_: Context) -> Extraction:
        emissions, warnings = find_emissions(root, emitter, NameKey(options.event_name_key), options.exclude)
        return declare_events(uri, emissions, repository, [*repository.notes, *warnings])

    return Plan(f"{uri}?{options.emitter_function}", run)
