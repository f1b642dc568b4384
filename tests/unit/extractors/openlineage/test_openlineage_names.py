import pytest
from openlineage.client.naming import dataset as naming

from headwater.extractors.openlineage.naming import dataset_uri, job_uri

ORDERS = "postgres://db:5432/shop.public.orders"


@pytest.mark.parametrize(
    ("named", "uri"),
    [
        (naming.Athena("eu-west-1", "c", "d", "t"), "awsathena://athena.eu-west-1.amazonaws.com/c.d.t"),
        (naming.AWSGlue("eu-west-1", "123", "d", "t"), "arn:aws:glue:eu-west-1:123/table/d/t"),
        (naming.AzureCosmosDB("h", "d", "t"), "azurecosmos://h/dbs/d/colls/t"),
        (naming.AzureDataExplorer("h", "d", "t"), "azurekusto://h.kusto.windows.net/d/t"),
        (naming.AzureSynapse("h", "1433", "s", "T"), "mssql://h:1433/s.t"),
        (naming.BigQuery("my-project", "d", "T"), "bigquery:my-project.d.T"),
        (naming.Cassandra("h", "9042", "k", "t"), "cassandra://h:9042/k.t"),
        (naming.MySQL("h", "3306", "d", "T"), "mysql://h:3306/d.T"),
        (naming.DB2("h", "50000", "d", "s", "t"), "db2://h:50000/d.s.t"),
        (naming.Oracle("h", "1521", "orcl", "s", "t"), "oracle://h:1521/ORCL.S.T"),
        (naming.Postgres("db", "5432", "shop", "public", "orders"), ORDERS),
        (naming.Redshift("c", "eu-west-1", "5439", "d", "s", "t"), "redshift://c.eu-west-1:5439/d.s.t"),
        (naming.Snowflake("Org", "Account", "d", "s", "t"), "snowflake://org-account/D.S.T"),
        (naming.Trino("h", "8080", "c", "s", "t"), "trino://h:8080/c.s.t"),
        (naming.ABFSS("box", "s", "/a/b"), "abfss://box@s.dfs.core.windows.net/a/b"),
        (naming.DBFS("w", "/a/b"), "dbfs://w/a/b"),
        (naming.GCS("b", "a/B.csv"), "gs://b/a/B.csv"),
        (naming.HDFS("h", "8020", "/a/b"), "hdfs://h:8020/a/b"),
        (naming.Hive("h", "9083", "d", "t"), "hive://h:9083/d.t"),
        (naming.Kafka("h", "9092", "orders.v1"), "kafka://h:9092/orders.v1"),
        (naming.LocalFileSystem("/a/b"), "file:///a/b"),
        (naming.RemoteFileSystem("h", "/a/b"), "file://h/a/b"),
        (naming.S3("b", "a/b"), "s3://b/a/b"),
        (naming.PubSubNaming(naming.PubSubResourceType.TOPIC, "p", "t"), "pubsub:topic:p:t"),
    ],
)
def test_names_that_the_official_client_makes(named, uri):
    assert str(dataset_uri(named.get_namespace(), named.get_name())) == uri


@pytest.mark.parametrize(
    ("namespace", "name", "uri"),
    [
        ("postgres://db", "SHOP.PUBLIC.ORDERS", ORDERS),
        ("postgres://db", "shop.public.User", 'postgres://db:5432/shop.public."User"'),
        ("postgres://db", 'shop.public."ORDERS"', 'postgres://db:5432/shop.public."ORDERS"'),
        ("postgres://db", "shop.public.a.b c", 'postgres://db:5432/shop.public."a.b c"'),
        ("postgres://db", r"shop.a\.b.c", 'postgres://db:5432/shop."a.b".c'),
        ("postgresql+psycopg2://app:p@ss/w:rd@DB/shop", "public.orders", ORDERS),
        ("jdbc:postgresql://db:5432/shop?user=a@b.io&password=x", "shop.public.orders", ORDERS),
        ("jdbc:sqlserver://db;databaseName=Shop;password=x@y", "[dbo].[Orders]", "mssql://db:1433/shop.dbo.orders"),
        ("jdbc:oracle:thin:app/x@//db:1521/orcl", "hr.staff", "oracle://db:1521/ORCL.HR.STAFF"),
        ("mysql://db/shop", "orders", "mysql://db:3306/shop.orders"),
        ("snowflake://A-B.snowflakecomputing.com", '"d".s.t', 'snowflake://a-b/"d".S.T'),
        ("hive://h:9083", "spark_catalog.d.t", "hive://h:9083/d.t"),
        ("bigquery", "p:d.t", "bigquery:p.d.t"),
        ("bigquery", "acme.io:p.d.t_*", "bigquery:`acme.io:p`.d.`t_*`"),
        ("kafka://b2:9092,b1:9092", "orders", "kafka://b1:9092/orders"),
        ("kafka://PLAINTEXT://b2:9092,PLAINTEXT://b1:9092", "orders", "kafka://b1:9092/orders"),
        ("s3a://key:sec/ret@lake", "/raw/*", "s3://lake/raw"),
        ("s3://lake", "s3://lake/raw/", "s3://lake/raw"),
        ("s3://lake", "/", "s3://lake"),
        ("file://", "/a", "file:///a"),
        ("file:/warehouse", "d.t", "file:///warehouse/d.t"),
        ("dbfs", "/mnt/a", "dbfs:/mnt/a"),
        ("crm", "accounts*", "dataset:crm/accounts%2A"),
        ("app:hunter2@db:5432", "t", "dataset:db:5432/t"),
    ],
)
def test_names_as_producers_really_send_them(namespace, name, uri):
    assert str(dataset_uri(namespace, name)) == uri


@pytest.mark.parametrize(
    ("namespace", "name", "host", "uri"),
    [
        ("airflow://Air:8080", "dag.task", "other", "airflow://air:8080/dag.task"),
        ("default", "dag.task", "air:8080", "airflow://air:8080/dag.task"),
        ("dbt:shop.prod", "dw.public.shop.orders", None, "dbt:shop.prod.orders"),
        ("dbt:shop.prod", "model.shop.orders", None, "dbt:shop.prod.orders"),
        ("dbt:shop.prod", "dw.public.shop.orders.v2.build.run", None, "dbt:shop.prod.orders.v2"),
        ("dbt:shop.prod", "dw.history.shop.past.build.snapshot", None, "dbt:shop.prod.past"),
        ("dbt:shop.prod", "model.money.currencies", None, "dbt:shop.prod.currencies"),
        ("dbt:shop.prod", "dw.public.shop.orders.test", None, "job:dbt:shop.prod/dw.public.shop.orders.test"),
        ("spark://app:hunter2@master", "a\nb*", None, "job:spark:%2F%2Fmaster/a%0Ab%2A"),
    ],
)
def test_names_of_jobs(namespace, name, host, uri):
    assert job_uri(namespace, name, host) == uri
