import gzip
import io
import json
import uuid

import pyarrow
import pyarrow.parquet
import pytest

from dev.servers.minio import Minio
from dev.shell import free_port
from tests.support.extractors.s3 import count_fetched_bytes, limit_patterns
from tests.support.extractors.scans import assets, types

pytestmark = pytest.mark.servers

CSV = "id,name,weight,day\n1,Ann Secret,1.5,2024-04-06\n2,Bob,,2024-04-07\n3,Bob,4.25,2024-04-05\n"
TYPES = {"id": "bigint", "name": "varchar", "weight": "double", "day": "date"}
ROWS = [{"id": 1, "buyer": {"name": "Ann Secret"}, "lines": [{"sku": "a"}, {"sku": "b"}]}, {"id": 2, "lines": []}]
NESTED = {"id": "bigint", "buyer": "struct", "buyer.name": "varchar", "lines": "struct[]", "lines[].sku": "varchar"}
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


def parquet(table):
    pyarrow.parquet.write_table(table, file := io.BytesIO())
    return file.getvalue()


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    server = Minio(tmp_path_factory.mktemp("minio"))
    try:
        server.start()
        yield server
    finally:
        server.stop()


@pytest.fixture
def lake(minio, cli, monkeypatch):
    class Lake:
        name = f"lake-{uuid.uuid4().hex[:8]}"
        flags = ("s3", "--bucket", name, "--endpoint-url", minio.url)

        def put(self, files):
            for key, content in files.items():
                minio.client.put_object(Bucket=self.name, Key=key, Body=content)

        def scan(self, *flags):
            result = cli("register", *self.flags, *flags)
            assert result.code == 0, result
            self.notes = result.err
            found = {uri.removeprefix(f"s3://{self.name}/"): asset for uri, asset in assets(cli).items()}
            assert "Secret" not in json.dumps(found) + result.err
            return found

    for name, value in minio.environment.items():
        monkeypatch.setenv(name, value)
    minio.client.create_bucket(Bucket=Lake.name)
    Lake.minio = minio
    return Lake()


def test_siblings_are_one_asset_and_undated_files_are_assets_too(lake, cli):
    lake.put({f"csv/2024/04/0{day}/shipments.csv": CSV for day in (4, 5, 6)})
    lake.put({"countries.csv": CSV, "logo.png": "x", "t/region=eu/part-1.csv": CSV, "t/region=us/part-2.csv": CSV})
    lake.put({"t/_SUCCESS": "", "t/_delta_log/1.json": "{}", "empty/": ""})
    found = lake.scan()
    assert set(found) == {
        "csv/{YYYY}/{MM}/{DD}/shipments.csv",
        "countries.csv",
        "logo.png",
        "t/region={region}/part-{N}.csv",
    }
    shipments = found["csv/{YYYY}/{MM}/{DD}/shipments.csv"]
    assert types(shipments) == TYPES
    assert shipments["properties"].items() >= {"files": 3, "sampledFiles": 2, "lastDate": "2024-04-06"}.items()
    assert list(types(found["t/region={region}/part-{N}.csv"])) == [*TYPES, "region"]
    assert "logo.png" in lake.notes
    assert cli.json("register", *lake.flags)["changes"] == []
    cli.ok("validate", "-f", "-", stdin=cli.ok("register", *lake.flags, "-o", "yaml"))


def test_every_format_gzipped_or_not(lake):
    files = {"a.csv": CSV, "a.tsv": CSV.replace(",", "\t"), "a.jsonl": LINES, "a.json": json.dumps(ROWS, indent=2)}
    files = {key: text.encode() for key, text in files.items()} | {
        "a.parquet": parquet(pyarrow.Table.from_pylist(ROWS))
    }
    lake.put(files | {f"{key}.gz": gzip.compress(content) for key, content in files.items()})
    found = lake.scan()
    assert len(found) == 10
    assert lake.notes == ""
    for key, asset in found.items():
        assert types(asset) == (TYPES if "sv" in key else NESTED), key


SAVED = {
    "semicolons": CSV.replace(",", ";"),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "bom and crlf": "\ufeff" + CSV.replace("\n", "\r\n"),
    "unicode text": CSV.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "blank lines": "\n" + CSV.replace("\n", "\n\n"),
    "lines of spaces": CSV.replace("\n", "\n  \n"),
    "rows of delimiters": CSV + ",,,\n,,,",
    "trailing delimiters": CSV.replace("\n", ",\n"),
    "title": "Shipments of April\n\n" + CSV,
    "padded title": "Shipments of April,,,\n,,,\n" + CSV,
    "separator hint": "sep=;\n" + CSV.replace(",", ";"),
    "quoted newline": CSV.replace("Ann Secret", '"Ann,\nSecret"'),
    "no last newline": CSV.strip(),
}


def test_files_as_people_save_them_read_like_a_clean_one(lake):
    lake.put({f"{name}.csv": text for name, text in SAVED.items()})
    assert {key: asset["schema"] and types(asset) for key, asset in lake.scan().items()} == {
        f"{name}.csv": TYPES for name in SAVED
    }


@pytest.mark.parametrize(
    ("key", "content", "cause"),
    [
        ("a.csv", CSV.replace("Bob", "Zoë").encode("cp1252"), "not UTF-8"),
        ("a.csv", CSV + "Secret total\n", "different numbers of fields"),
        ("a.json", LINES + "{Secret", "not JSON at line 3"),
        ("a.json", '["Secret"]', "not JSON objects"),
        ("a.csv.gz", CSV, "not gzip"),
        ("a.parquet", CSV, "cannot be read as Parquet"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(lake, key, content, cause):
    lake.put({key: content})
    assert lake.scan()[key]["schema"] is None
    assert f"{key} was not sampled" in lake.notes
    assert cause in lake.notes


def test_no_cell_of_a_file_without_a_header_is_stored(lake, cli):
    rows = "Ann Secret,ann.Secret@example.com,DE02120300000000202051\nBob Ray,bob@example.com,DE02500105170137075030\n"
    lake.put({"a.csv": rows, "b.csv": f"name,email,iban\n{rows}", "c.csv": "Holder,Birthplace\nBob,Paris\n"})
    lake.put({"d/part-1.csv": f"name,email,iban\n{rows}", "d/part-2.csv": rows})
    found = lake.scan()
    assert list(types(found["a.csv"])) == ["column1", "column2", "column3"]
    assert found["a.csv"]["properties"]["columnNames"] == "unknown"
    assert not found["a.csv"]["schema"]["complete"]
    assert "a.csv: no header was found, so its columns' names are unknown" in lake.notes
    assert "Its name is unknown" in cli.ok("show", f"s3://{lake.name}/a.csv")
    assert list(types(found["b.csv"])) == list(types(found["d/part-{N}.csv"])) == ["name", "email", "iban"]
    stated = cli.ok("register", *lake.flags, "--include-prefix=c", "--csv-header=present", "-o", "yaml")
    assert "name: Holder" in stated


def test_no_key_of_a_file_or_of_a_map_is_stored_if_it_is_data(lake):
    by_email = {"ann.Secret@example.com": {"cents": 1}, "bob@example.com": {"cents": 2}}
    lake.put({"to/ann.Secret@example.com/a.csv": "a\n\xff".encode("cp1252"), "to/bob@example.com/a.csv": CSV})
    lake.put({"top.json": json.dumps(by_email), "inner.json": json.dumps({"id": 1, "owed": by_email})})
    lake.put({"pivot.parquet": parquet(pyarrow.Table.from_pylist([dict.fromkeys(by_email, 1)]))})
    assert {key: types(asset) for key, asset in lake.scan().items()} == {
        "to/{email}/a.csv": TYPES,
        "top.json": {"{}.cents": "bigint"},
        "inner.json": {"id": "bigint", "owed": "map", "owed{}.cents": "bigint"},
        "pivot.parquet": {"{email}": "bigint"},
    }
    assert "to/{email}/a.csv was not sampled" in lake.notes
    assert "top.json: its records have keys that are data" in lake.notes


def test_profiles_hold_only_counts(lake):
    lake.put({"a.csv": "salary,born\n51234,1990-01-05\n98765,1971-12-24\n"})
    columns = lake.scan()["a.csv"]["schema"]["columns"]
    assert [column["facts"]["profile"] for column in columns] == [{"rows": 2, "nulls": 0, "distinct": 2}] * 2


def test_profiles_hold_ranges_and_lengths_if_asked(lake, cli):
    lake.put({"a.csv": CSV + ",,,\n", "a.json": LINES})
    profiles = {
        (key, column["name"]): column["facts"].get("profile")
        for key, asset in lake.scan("--profile-ranges").items()
        for column in asset["schema"]["columns"]
    }
    assert profiles["a.csv", "name"] == {"rows": 3, "nulls": 0, "distinct": 2, "minLength": 3, "maxLength": 10}
    assert profiles["a.csv", "weight"] == {"rows": 3, "nulls": 1, "distinct": 2, "min": 1.5, "max": 4.25}
    assert profiles["a.csv", "day"]["min"] == "2024-04-05"
    assert profiles["a.json", "buyer.name"]["nulls"] == 1
    assert profiles["a.json", "lines"] == {"rows": 2, "nulls": 0, "minLength": 0, "maxLength": 2}
    assert "weight: 1 of 3 null, 2 distinct, 1.5 to 4.25" in cli.ok("show", f"s3://{lake.name}/a.csv")
    assert lake.scan("--row-sample-count=2")["a.csv"]["schema"]["columns"][0]["facts"]["profile"]["rows"] == 2
    assert "profile" not in json.dumps(lake.scan("--skip-profiling"))


def test_the_window_differing_types_history_and_check(lake, cli):
    lake.put(
        {"2024/04/01/a.csv": "id,old\n1,2\n", "2024/04/05/a.csv": "id,n\n1,\n", "2024/04/06/a.csv": "id,n\nx1,3\n"}
    )

    def scanned(*flags):
        return types(lake.scan(*flags)["{YYYY}/{MM}/{DD}/a.csv"])

    history = cli.json("register", *lake.flags, "--history", "2024-04-02", "2024/04/06")
    assert assets(cli) == {}
    assert history["assets"][0]["from"] == "2024-04-01"
    assert [(change["kind"], change["column"]) for change in history["assets"][0]["changes"]] == [
        ("removed", "old"),
        ("added", "n"),
        ("retyped", "id"),
    ]
    assert "retyped id: bigint -> varchar" in cli.ok("register", *lake.flags, "--history", "2024-04-05", "2024-04-06")

    assert scanned() == {"id": "bigint | varchar", "n": "bigint"}
    assert "Types differ" in lake.notes
    assert scanned("--lookback-days=1") == scanned("--recent-file-count=1") == {"id": "varchar", "n": "bigint"}
    assert "old" not in scanned("--lookback-days=5")
    assert "old" in scanned("--lookback-days=6")
    assert "old" in cli("check", *lake.flags).out


def test_prefixes(lake):
    lake.put(dict.fromkeys(["a/1.csv", "a/tmp/1.csv", "a/tmp/2.csv", "a/z/1.csv", "b/1.csv", "c/1.csv"], CSV))
    found = lake.scan("--include-prefix=a/", "--include-prefix=a/z", "--include-prefix=/c", "--exclude-prefix=a/tmp/")
    assert {key: asset["properties"]["files"] for key, asset in found.items()} == {
        "a/{N}.csv": 1,
        "a/z/{N}.csv": 1,
        "c/{N}.csv": 1,
    }


def test_scans_of_other_keys_both_stay(lake):
    lake.put(dict.fromkeys(["a/x.csv", "a/y.csv", "b/x.csv", "c/x.csv"], CSV))
    lake.scan("--include=a/*")
    lake.scan("--include-prefix=c/")
    assert sorted(lake.scan("--include=b/*")) == ["a/x.csv", "a/y.csv", "b/x.csv", "c/x.csv"]
    lake.minio.client.delete_object(Bucket=lake.name, Key="a/y.csv")
    assert sorted(lake.scan("--include=a/*")) == ["a/x.csv", "b/x.csv", "c/x.csv"]


def test_only_the_sampled_bytes_are_fetched(lake, monkeypatch):
    texts = [uuid.UUID(int=number * 7**40 % 2**128).hex for number in range(300_000)]
    rows = [{"id": number, "text": text} for number, text in enumerate(texts)]
    csv = "id,text\n" + "".join(f'{number},"{text}\n"\n' for number, text in enumerate(texts))
    files = {"a.csv": csv, "a.csv.gz": gzip.compress(csv.encode(), 1), "a.json": json.dumps(rows)}
    lake.put(files | {"a.parquet": parquet(pyarrow.Table.from_pylist(rows))})
    fetched = count_fetched_bytes(monkeypatch)
    found = lake.scan()
    assert [types(asset) for asset in found.values()] == [{"id": "bigint", "text": "varchar"}] * 4
    assert len(fetched) == 4
    assert all(count < (3_000_000 if "parquet" in key else 140_000) for key, count in fetched.items()), fetched


def test_what_may_no_longer_be_read_stays(lake, monkeypatch):
    lake.put({"a/2024/04/06/x.csv": CSV, "b/x.csv": CSV, "b/x.parquet": parquet(pyarrow.Table.from_pylist(ROWS))})
    flags = ("--include-prefix=a/2024/", "--include-prefix=b/")
    schemas = {key: asset["schema"] for key, asset in lake.scan(*flags).items()}
    policy = [
        {
            "Effect": "Allow",
            "Action": "s3:ListBucket",
            "Resource": f"arn:aws:s3:::{lake.name}",
            "Condition": {"StringLike": {"s3:prefix": "b/*"}},
        }
    ]
    narrow = lake.minio.session(json.dumps({"Version": "2012-10-17", "Statement": policy}))
    for name, value in narrow.items():
        monkeypatch.setenv(name, value)
    assert {key: asset["schema"] for key, asset in lake.scan(*flags).items()} == schemas
    assert "a/2024/ may not be listed" in lake.notes
    assert lake.notes.count("it needs s3:GetObject") == 2


def test_failures_are_short_and_hold_no_credential(lake, cli, monkeypatch):
    lake.put(dict.fromkeys(["a.csv", "b.csv", "c.csv"], CSV))
    limit_patterns(monkeypatch, 2)
    assert "over 2 patterns" in cli("register", *lake.flags).err
    assert "no such bucket" in cli("register", *lake.flags, "--bucket=absent").err
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    assert "Could not connect" in cli("register", *lake.flags, f"--endpoint-url=http://127.0.0.1:{free_port()}").err
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wr0ng")
    wrong = cli("register", *lake.flags)
    assert wrong.code == 3
    assert wrong.err == f"Error: Cannot read the bucket {lake.name}: the secret key is wrong.\n"
