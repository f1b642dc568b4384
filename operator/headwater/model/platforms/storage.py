"""Object stores, file systems and the web."""

from headwater.model.platforms.base import Icon, Platform
from headwater.model.platforms.spark import SPARK_TYPES

S3 = Platform(
    "s3", Icon("bucket", "#3f8f3a"), aliases=("s3a", "s3n"), names_are_paths=True, stores_files=True, types=SPARK_TYPES
)
GS = Platform(
    "gs", Icon("bucket", "#3f76e4"), aliases=("gcs",), names_are_paths=True, stores_files=True, types=SPARK_TYPES
)
HDFS = Platform("hdfs", Icon("bucket", "#a88400"), names_are_paths=True, stores_files=True, types=SPARK_TYPES)
DBFS = Platform("dbfs", Icon("file", "#d9482f"), names_are_paths=True, stores_files=True, types=SPARK_TYPES)
FILE = Platform(
    "file", Icon("file", "#7a7468"), host="local", names_are_paths=True, stores_files=True, types=SPARK_TYPES
)
OSS = Platform("oss", stores_files=True)
SFTP = Platform("sftp", Icon("file", "#7a7468"))

# Azure puts the container where others put a user name.
ABFSS = Platform(
    "abfss",
    Icon("bucket", "#1479c9"),
    host="container@server",
    names_are_paths=True,
    stores_files=True,
    types=SPARK_TYPES,
)
WASBS = Platform("wasbs", Icon("bucket", "#1479c9"), host="container@server", names_are_paths=True, stores_files=True)
ABFS = Platform("abfs", stores_files=True)
ADL = Platform("adl", stores_files=True)
WASB = Platform("wasb", stores_files=True)

HTTP = Platform("http", Icon("cloud", "#5f6b85"), names_are_paths=True)
HTTPS = Platform("https", Icon("cloud", "#5f6b85"), names_are_paths=True)
