from types import SimpleNamespace

from headwater.extractors.flink.cluster import scan_jobs
from headwater.extractors.sdk.naming import NameFilter, child


def test_a_name_is_masked_before_it_is_escaped():
    assert child("flink://jobs", "to postgres://u:hunter2@h") == "flink://jobs/to%20postgres%3A%2F%2Fh"


def test_a_running_query_leaves_no_value_in_a_name():
    jobs = {"jobs": [{"jid": "1", "name": "SELECT * FROM pay WHERE name = 'Ann Lee'", "state": "RUNNING"}]}
    plan = {"plan": {"nodes": [{"id": "a", "description": "Source: Values(tuples=[[{ 'Ann Lee' }]])<br/>Sink: out"}]}}
    client = SimpleNamespace(get=lambda path: jobs, get_unless=lambda *_: plan)
    found = scan_jobs("flink://jobs:8081", client, NameFilter()).declaration
    assert found.assets[0].display_name == "SELECT * FROM pay WHERE name = '***'"
    assert "Ann Lee" not in found.compact_json()
