"""One model checks an extractor's options, whichever way they come."""

import enum
import inspect
import re
import subprocess
import sys
from typing import Annotated, Literal

import pydantic
import pytest
import typer
import yaml

from headwater import UsageError, extract, sdk
from headwater.cli.extractors import _command

GIT = {"url": "https://git.acme.io/shop.git"}


def source(uri, **discovery):
    spec = {"workspace": "shop", "uri": uri, "discovery": discovery}
    fields = {"apiVersion": "headwater.dev/v1alpha1", "kind": "Source", "metadata": {"name": "a"}, "spec": spec}
    return yaml.safe_dump(fields, sort_keys=False)


def test_a_misspelt_option_is_refused_everywhere_in_the_users_spelling(cli):
    validated = cli("validate", "-f", "-", stdin=source("s3://lake", options={"region": "eu", "lookbakDays": 7}))
    assert validated.code == 1
    assert ":11: spec.discovery.options.lookbakDays: unknown option; did you mean lookbackDays?" in validated.out

    command = cli("register", "s3", "--bucket", "lake", "--lookbak-days", "7")
    assert command.code == 2
    assert "--lookback-days" in command.err

    with pytest.raises(UsageError, match=r"^lookbak_days: unknown option; did you mean lookback_days\?$"):
        extract.s3("lake", lookbak_days=7)


def test_a_rule_on_several_options_names_them_in_the_users_spelling(cli):
    options = {"sparkJobEntrypoint": "job.py"}
    validated = cli("validate", "-f", "-", stdin=source("pyspark://git.acme.io/shop", git=GIT, options=options))
    assert "spec.discovery.options: Give either csvSchemaFile or connectionString." in validated.out

    command = cli("register", "pyspark", "--project-root", ".", "--spark-job-entrypoint", "job.py")
    assert command.err == "Error: Give either --csv-schema-file or --connection-string.\n"

    with pytest.raises(UsageError, match="Give either csv_schema_file or connection_string"):
        extract.pyspark(".", spark_job_entrypoint="job.py")


@pytest.mark.parametrize(
    ("uri", "discovery", "problem"),
    [
        ("s3://lake", {"options": {"lookbackDays": 0}}, "options.lookbackDays: must be at least 1"),
        ("s3://lake", {"options": {"lookbackDays": "a week"}}, "options.lookbackDays: must be a whole number"),
        ("s3://lake", {"options": {"lookbackDays": True}}, "options.lookbackDays: takes a value"),
        ("s3://lake", {"options": {"region": ["eu", "us"]}}, "options.region: must be one piece of text"),
        ("s3://lake", {"options": {"skipProfiling": "perhaps"}}, "options.skipProfiling: must be true or false"),
        ("s3://lake", {"options": {"force": True}}, "options.force: is not an option here; only the command"),
        ("s3://lake", {"options": {"include": "a*"}}, "write it as discovery.include"),
        ("kafka://k:9092", {"options": {"saslMechanism": "plain"}}, "options.saslMechanism: must be 'PLAIN'"),
        ("kafka://k:9092/orders", {}, "spec.uri: write it as kafka://host:port"),
        ("s3://lake", {"options": {"lookbackDays": 7, "lookback_days": 1}}, "options.lookback_days: is given twice"),
        ("s3://lake", {"options": {"region": "a" * 200_000}}, "discovery.options: is longer than 128 KiB"),
        ("avro://git.acme.io/shop", {"git": GIT, "options": {"repository": "nonsense"}}, "repository: names no host"),
        ("dagster://prod", {"git": GIT, "options": {"object": "defs"}}, "options.object: write it as module:name"),
        ("kafka-connect://c:8083", {}, "options.kafka: is required"),
        ("postgres://db/shop", {"options": {"migrations": "db"}}, "options.migrations: is not an option here"),
        ("mysql://db/shop", {"options": {"schema": "a"}}, "options.schema: unknown option"),
        ("avro://git.acme.io/shop", {"git": GIT, "exclude": ["a"]}, "discovery.exclude: this extractor has none"),
        ("s3://lake", {"type": "postgress"}, "discovery.type: unknown extractor; did you mean postgres?"),
        ("metabase://bi", {"image": "own"}, "nothing scans metabase"),
    ],
)
def test_validate_names_the_wrong_option(cli, uri, discovery, problem):
    done = cli("validate", "-f", "-", stdin=source(uri, **discovery))
    assert done.code == 1
    assert problem in done.out


@pytest.mark.parametrize(
    ("uri", "options"),
    [("kafka://k:9092", {"schemaRegistry": False}), ("postgres://db/shop", {"placeholder": "a=b", "table": 2024})],
)
def test_a_source_takes_what_yaml_makes_of_flags(cli, uri, options):
    assert cli.ok("validate", "-f", "-", stdin=source(uri, options=options)) == "1 valid manifest.\n"


def test_a_problem_of_every_item_is_told_once(cli):
    done = cli("register", "s3", "--bucket", "lake", "--history", "x", "y")
    assert done.err == "Error: --history: write the dates as in 2024-04-06\n"


class Place:
    def __init__(self, path):
        self.path = path

    def __fspath__(self):
        return str(self.path)


def test_python_takes_any_iterable_and_any_path(tmp_path):
    (tmp_path / "1.sql").write_text("CREATE TABLE orders (id int);")
    assert extract.flink(files=tmp_path.glob("*.sql")).plan.name == "flink://default?files"
    proxy = extract.database("mysql", host="db", db="shop", proxy_host="proxy", schema=(), migrations=Place(tmp_path))
    assert proxy.plan.name == "mysql://db:3306/shop"


def test_naming_the_engine_refuses_what_the_engines_own_function_refuses():
    with pytest.raises(UsageError, match="timeout: must be at least 1"):
        extract.live_database("postgres", "postgres://db/shop", timeout=0)


def test_an_endpoint_with_a_password_is_refused_before_any_bucket_is_opened():
    with pytest.raises(UsageError, match="endpoint_url: write it as https://host:port, and give credentials apart"):
        extract.s3("lake", endpoint_url="https://key:hunter2@minio.acme.io")


class Mode(enum.Enum):
    FAST = "fast"
    SLOW = "slow"


class Unusual(sdk.Options):
    mode: Mode = Mode.FAST
    pattern: re.Pattern[str] = re.compile("a+")
    sample: bool = True
    level: Literal[1, 2] = 1
    ports: list[int] = []
    labels: dict[str, str] = {}
    sha_256: bool = False
    from_: str | None = None
    uri: Annotated[sdk.AssetUri, sdk.FromSource("uri")] | None = None


def test_every_interface_gives_the_same_options_of_any_type():
    seen = []
    spec = sdk.ExtractorSpec(name="unusual", options=Unusual, prepare="builtins:id", reads=("system",))
    object.__setattr__(spec, "plan", seen.append)
    app = typer.Typer()
    app.command()(_command(spec, lambda extractor: None))
    app([], standalone_mode=False)
    flags = "--mode slow --no-sample --level 2 --ports 3 --labels a=b --sha-256 --from x --uri s3://lake"
    app(flags.split(), standalone_mode=False)
    given = {"mode": "slow", "sample": False, "level": 2, "ports": 3}
    expected = Unusual(**given | {"ports": [3]}, labels={"a": "b"}, sha_256=True, from_="x", uri="s3://lake")

    assert seen == [Unusual(), expected]
    keywords = {"labels": {"a": "b"}, "sha_256": True, "from_": "x", "uri": "s3://lake"}
    assert Unusual.parse(given | keywords, "python") == expected
    options = given | {"labels": "a=b", "sha256": True, "from": "x"}
    assert Unusual.from_source(options, "s3://lake", [], [], None) == expected


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"name": str}, "--name is a flag of `register`"),
        ({"tags": set[str]}, "make it a list"),
        ({"files": sdk.Files, "uri": Annotated[str, sdk.Positional()]}, "only one option can be Positional"),
    ],
)
def test_options_that_no_interface_could_offer_are_refused_with_the_spec(fields, problem):
    options = pydantic.create_model("Odd", __base__=sdk.Options, **fields)
    with pytest.raises(ValueError, match=problem):
        sdk.ExtractorSpec(name="odd", options=options, prepare="odd:prepare", reads=("files",))


def test_no_error_repeats_a_password(cli):
    address = "https://scanner:hunter2@registry.acme.io"
    command = cli("register", "kafka", "--uri", "kafka://k:9092", "--schema-registry", address)
    assert command.code == 2
    assert "hunter2" not in command.err
    with pytest.raises(UsageError) as raised:
        extract.postgres(host="db", db="shop", proxy_password="hunter2")
    assert "hunter2" not in repr(raised.value)


@pytest.mark.parametrize("function", sorted(set(extract.__all__) - {"Extractor"}))
def test_every_function_has_a_signature_and_a_summary(function):
    assert inspect.signature(getattr(extract, function)).parameters
    assert getattr(extract, function).__doc__


def modules_after(code):
    program = f"import sys\n{code}\nprint(*sys.modules)"
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()


def test_the_python_api_does_not_import_the_command_line():
    loaded = modules_after("from headwater import Client, extract, sdk\nextract.opensearch('opensearch://search:9200')")
    assert "headwater.extractors.opensearch.extract" in loaded
    assert [name for name in loaded if name.startswith(("headwater.cli.", "typer"))] == []


def test_specs_are_light():
    before = modules_after("from pydantic import BaseModel, Field\nclass Any(BaseModel): name: str = Field('')")
    loaded = modules_after(
        "from headwater.extractors.sdk.registry import extractor_names, load_extractor\n"
        "[load_extractor(name) for name in extractor_names()]"
    )
    assert "headwater.extractors.s3.spec" in loaded
    assert [name for name in loaded if name.endswith(".extract")] == []
    libraries = {name.partition(".")[0] for name in set(loaded) - set(before)} - sys.stdlib_module_names
    assert libraries - {name.partition(".")[0] for name in before} == {"headwater"}
