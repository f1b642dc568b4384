import pytest

from tests.support.extractors.openlineage import JOB, dataset, declared, event, read


def asset(declaration, uri):
    return next(asset for asset in declaration.assets if asset.uri == uri)


def source(field, *kinds, **more):
    transformations = [dict(zip(("type", "subtype"), kind.split(), strict=True)) for kind in kinds]
    return {"namespace": "s3://lake", "name": "in", "field": field, "transformations": transformations, **more}


def test_nested_fields_are_flattened():
    fields = [
        {"name": "address", "type": "struct", "fields": [{"name": "city"}]},
        {"name": "items", "type": "array", "fields": [{"name": "_element", "fields": [{"name": "sku"}]}]},
        {"name": "lines", "type": "ARRAY<STRUCT>", "fields": [{"name": "n"}]},
        {"name": "address"},
    ]
    tags = {"tags": [{"key": "pii", "value": "true", "field": "address.city"}, {"key": "tier", "value": "1"}]}
    found = asset(declared(event(outputs=[dataset("out", schema={"fields": fields}, tags=tags)])), "s3://lake/out")
    names = ["address", "address.city", "items", "items[].sku", "lines", "lines[].n"]
    assert [column.name for column in found.schema_.columns] == names
    assert found.tags == ["tier:1"]
    assert found.schema_.columns[1].tags == ["pii"]
    assert found.schema_.complete is False


def test_column_lineage_in_each_of_its_shapes():
    lineage = {
        "fields": {
            "total": {"inputFields": [source("price", "DIRECT AGGREGATION"), source("day", "INDIRECT GROUP_BY")]},
            "id": {"inputFields": [source("id", "DIRECT IDENTITY")]},
            "hash": {"inputFields": [source("email")], "transformationType": "MASKED"},
            "name": [source("name")],
        },
        "dataset": [source("paid", "INDIRECT FILTER")],
    }
    schema = {"fields": [{"name": "ID"}, {"name": "mystery"}]}
    declaration = declared(event(inputs=["in"], outputs=[dataset("out", columnLineage=lineage, schema=schema)]))
    (edge,) = (edge for edge in declaration.edges if JOB not in (edge.from_, edge.to))
    assert edge.compact_dict() == {
        "from": "s3://lake/in",
        "to": "s3://lake/out",
        "columns": [
            {"from": "price", "to": "total", "transformation": "aggregation"},
            {"from": "id", "to": "id"},
            {"from": "email", "to": "hash", "transformation": "masked"},
            {"from": "name", "to": "name"},
        ],
        "indirectColumns": [
            {"from": "day", "to": "total", "transformation": "group by"},
            {"from": "paid", "transformation": "filter"},
        ],
        "untracedColumns": ["mystery"],
    }


def test_a_jobs_facets_and_taking_one_back():
    first = event(
        "START",
        documentation={"description": "Loads."},
        ownership={"owners": [{"name": "team:data"}, {"name": "***"}]},
        jobType={"integration": "SPARK", "jobType": "SQL_JOB"},
        sourceCodeLocation={"url": "git@git.acme.io:data/etl.git"},
        sql={"query": "select password, 'token', 'a' from users"},
        parent={"job": {"namespace": "etl", "name": "nightly"}},
        unheardOf={"x": 1},
    )
    declaration = declared(first, event(second=1, documentation={"_deleted": True}))
    assert asset(declaration, JOB).compact_dict() == {
        "uri": JOB,
        "type": "Pipeline",
        "subType": "Spark sql job",
        "owners": ["team:data"],
        "links": [{"name": "code", "url": "https://git.acme.io/data/etl.git"}],
        "properties": {"integration": "SPARK", "jobType": "SQL_JOB"},
        "definition": "select password, '***', '***' from users",
    }
    assert [(edge.from_, edge.to, edge.type) for edge in declaration.edges] == [("job:etl/nightly", JOB, "Trigger")]
    assert asset(declared(first), JOB).description == "Loads."


def test_what_cannot_be_read_is_reported_and_loses_nothing_else():
    given = event(inputs=[dataset("t", "postgres://db:port"), dataset("fine", schema={"fields": 3})])
    declaration = declared(given)
    assert [(edge.from_, edge.to) for edge in declaration.edges] == [("s3://lake/fine", JOB)]
    notes = asset(declaration, JOB).properties["notes"]
    assert notes == [
        "Left out the dataset 't', which cannot be named: the URI's port must be a number",
        "Left out the schema facet of s3://lake/fine: fields: Input should be a valid list",
    ]
    assert read(given).notes == [f"{JOB}: {note}" for note in notes]


@pytest.mark.parametrize(
    "text",
    [
        "copy t from 's3://b' credentials 'aws_access_key_id=a;aws_secret_access_key=hunter2'",
        "copy into t from @s credentials=(AWS_KEY_ID='a' AWS_SECRET_KEY='hunter2')",
        "create table t with ('url' = 'jdbc:mysql://db?user=a&password=hunter2', 'password' = 'hunter2')",
        'create table t using jdbc options (password "hunter2")',
        "create user a identified by 'hunter2'",
        "select dblink('host=db password=hunter2', 'select 1')",
        "see https://app:hunter2@db/x",
    ],
)
def test_no_credential_is_kept(text):
    url = "https://app:hunter2@host/x?token=hunter2"
    lineage = {"fields": {"a": {"inputFields": [source("b")], "transformationDescription": text}}}
    output = dataset(
        "out",
        "postgres://app:hunter2@db",
        documentation={"description": text},
        columnLineage=lineage,
        dataSource={"uri": url},
        symlinks={"identifiers": [{"namespace": url, "name": url}]},
        tags={"tags": [{"key": "db_password", "value": "hunter2"}, {"key": "url", "value": url}]},
    )
    given = event(
        inputs=[dataset(url, "postgres://app:hunter2")],
        outputs=[output],
        job=url,
        namespace=url,
        sql={"query": text},
        jobType={"integration": url, "jobType": ':pwd="'},
        sourceCodeLocation={"url": url},
        airflow={"taskInstance": {"log_url": url}},
        parent={"job": {"namespace": url, "name": "p"}},
    )
    assert "hunter2" not in repr(read(given)) + declared(given).compact_json()
    assert any(found.definition.startswith(text[:10]) for found in declared(given).assets if found.definition)


@pytest.mark.parametrize("word", ["PASSWD", "Pwd", "secret", "token", "credential", "jaas.config", "api_key"])
def test_a_quoted_value_after_each_telling_word_is_hidden(word):
    [job] = declared(event(sql={"query": f"set {word} 'hunter2'"})).assets
    assert job.definition == f"set {word} '***'"
