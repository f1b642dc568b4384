import pytest
from pyhive import hive

from dev import java
from dev.servers.spark import ThriftServer
from tests.support.extractors.scans import assets, hits, routes, sign_in, types
from tests.support.network import HOST, OTHER_HOST

HERE = "pyspark://github.com/acme/shop:"
SCHEMAS = """table_name,column_name,column_type
shop.orders,id,bigint
shop.orders,user_id,bigint
shop.orders,total,"decimal(10,2)"
shop.orders,tags,array<string>
lake.shop.old_orders,id,bigint
lake.shop.old_orders,amount,double
users,id,bigint
users,name,string
users,active,boolean
mart.daily,n,bigint
mart.daily,day,string
"""
JOB = """
    import sys
    from pyspark import SparkFiles
    from pyspark.sql import SparkSession, Window, functions as F
    from helpers import shout

    builder = SparkSession.builder.master("yarn").config("spark.sql.warehouse.dir", sys.argv[2])
    spark = builder.config("spark.files", "schemas.csv,s3a://code/settings.json").enableHiveSupport().getOrCreate()
    open(SparkFiles.get("schemas.csv")).close()
    orders, users = spark.table("shop.orders"), spark.read.parquet("s3a://raw/users")

    joined = orders.join(users.where("active"), orders.user_id == users.id)
    revenue = joined.groupBy(F.udf(shout)("name").alias("who")).agg(F.sum("total").alias("revenue"))
    revenue.write.mode("overwrite").partitionBy("who").saveAsTable("mart.revenue")

    old = spark.sql("SELECT id, amount FROM lake.shop.old_orders")
    orders.select("id", "total").union(old).write.parquet(f"s3a://lake/all/dt={sys.argv[1]}/")

    number = F.row_number().over(Window.orderBy("id"))
    orders.select(F.explode("tags").alias("tag"), number.alias("n")).write.csv(sys.argv[2])

    orders.createOrReplaceTempView("o")
    spark.sql("ALTER TABLE mart.daily DROP IF EXISTS PARTITION (day = 'x')")
    spark.sql(\"""
        WITH big AS (SELECT user_id FROM o WHERE total > (SELECT max(revenue) FROM mart.revenue))
        INSERT OVERWRITE TABLE mart.daily PARTITION (day = 'x') SELECT count(user_id) FROM big
    \""")
    spark.sql("CREATE TABLE mart.names USING delta AS SELECT upper(name) AS name FROM users")

    through_python = spark.createDataFrame(users.select("id").rdd.map(tuple), "id bigint")
    through_python.write.jdbc("jdbc:postgresql://127.0.0.1:1/dw?password=hunter2", "ids")
    spark.stop()
"""


@pytest.fixture
def project(project, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(java.home()))
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", " ".join(java.QUICK_START))
    project.write({"schemas.csv": SCHEMAS, "helpers.py": "def shout(text): return text.upper()"})
    project.flags = ("pyspark", "--pass-env=JAVA_TOOL_OPTIONS")
    return project


@pytest.mark.slow
def test_outputs_with_their_schemas_and_lineage_and_nothing_real_is_touched(project, cli, tmp_path):
    project.write({"jobs/job.py": JOB})
    real = tmp_path / "real"
    result = project.run(
        "register", f"--spark-job-entrypoint=jobs/job.py 2024-04-06 {real}", "--csv-schema-file=schemas.csv"
    )
    assert result.code == 0, result.err
    assert real.exists() is False
    assert list(project.root.glob("*warehouse*")) == []
    orders, everything, ids = (
        f"{HERE}shop.orders",
        "s3://lake/all/dt={YYYY-MM-DD}",
        "postgres://127.0.0.1:1/dw.public.ids",
    )
    found, mapped = assets(cli), routes(cli)
    assert types(found[f"{HERE}mart.revenue"]) == {"who": "string", "revenue": "decimal(20,2)"}
    assert found["pyspark://github.com/acme/shop/jobs/job.py"]["type"] == "Pipeline"
    (tags,) = (to for _, to in mapped if to.endswith("/real"))
    assert {ends: columns for ends, columns in mapped.items() if ends[1] != ids} == {
        (orders, f"{HERE}mart.revenue"): {("total", "revenue")},
        ("s3://raw/users", f"{HERE}mart.revenue"): {("name", "who")},
        (orders, everything): {("id", "id"), ("total", "total")},
        (f"{HERE}lake.shop.old_orders", everything): {("id", "id"), ("amount", "total")},
        (orders, tags): {("tags", "tag")},
        (orders, f"{HERE}mart.daily"): {("user_id", "n")},
        (f"{HERE}mart.revenue", f"{HERE}mart.daily"): set(),
        (f"{HERE}default.users", f"{HERE}mart.names"): {("name", "name")},
    }
    reached = hits(cli, "s3://raw/users", "active")
    assert reached[f"{HERE}mart.revenue", None] is True
    assert reached[ids, "id"] is False
    assert "hunter2" not in str(cli.export()) + result.err


@pytest.mark.slow
def test_schemas_from_a_thrift_server_a_check_and_a_table_that_is_not_known(
    project, cli, tmp_path, network, monkeypatch
):
    job = """
        from pyspark.sql import SparkSession
        spark = SparkSession.builder.getOrCreate()
        spark.sql("SELECT %s").writeTo("shop.copy").createOrReplace()
    """
    server = ThriftServer(tmp_path / "thrift")
    flags = ("--spark-job-entrypoint=job.py", f"--connection-string=hive://127.0.0.1:{server.port}")
    project.write({"job.py": job % "id, day, buyer.name FROM shop.orders"})
    assert "Cannot read schemas from hive://127.0.0.1" in project.run("register", *flags).err
    try:
        server.start()
        cursor = hive.connect("127.0.0.1", server.port).cursor()
        cursor.execute("CREATE DATABASE shop")
        cursor.execute(
            "CREATE TABLE shop.orders (id int, buyer struct<name: string>) USING parquet PARTITIONED BY (day date)"
        )
        assert project.run("register", *flags).code == 0
        orders, copy = (f"hive://127.0.0.1:{server.port}/shop.{name}" for name in ("orders", "copy"))
        assert routes(cli) == {(orders, copy): {("id", "id"), ("day", "day"), ("buyer", "name")}}

        project.write({"job.py": job % "id, day FROM shop.orders"})
        checked = project.run("check", *flags)
        assert checked.code == 1
        assert "Column dropped" in checked.out
        project.write({"job.py": job % "* FROM shop.refunds"})
        sign_in(monkeypatch, "scanner", "s3cret")
        plain, encrypted = network.relay(server.port), network.relay(server.port, tls=True)

        def register(address):
            with network.inside():
                return project.run("register", flags[0], f"--connection-string=hive://{address}")

        for address in (f"{HOST}:{plain}", f"{HOST}:{encrypted}"):
            assert "do without that check with --insecure" in register(address).err
        monkeypatch.setenv("HEADWATER_SCAN_CA_FILE", str(network.certificate))
        assert "mismatch" in register(f"{OTHER_HOST}:{encrypted}").err
        assert b"s3cret" not in network.received
        unknown = register(f"{HOST}:{encrypted}")
        assert unknown.code == 1
        assert "shop.refunds, whose schema is not known" in unknown.err
    finally:
        server.stop()


@pytest.mark.slow
def test_a_check_gives_the_job_only_the_variables_that_are_named(project, monkeypatch):
    names = ("AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "GITHUB_TOKEN", "HEADWATER_TOKEN", "HEADWATER_CATALOG", "STAGE")
    for name in set(names) - {"HEADWATER_CATALOG"}:
        monkeypatch.setenv(name, "set")
    project.write({"job.py": f"import os, sys; sys.exit(str([name for name in {names} if name in os.environ]))"})
    result = project.run("check", "--spark-job-entrypoint=job.py", "--csv-schema-file=schemas.csv", "--pass-env=STAGE")
    assert "['STAGE']" in result.err


@pytest.mark.slow
def test_when_java_does_not_start_its_own_reason_is_given(project, monkeypatch):
    project.write({"job.py": "print()"})
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:+Misspelt")
    result = project.run("register", "--spark-job-entrypoint=job.py", "--csv-schema-file=schemas.csv")
    assert "Unrecognized VM option 'Misspelt'" in result.err
