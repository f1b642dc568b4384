"""Object stores, file systems and the web."""

import functools

from headwater.model.platforms.base import Icon, Platform
from headwater.model.platforms.spark import SPARK_TYPES

_spark_storage = functools.partial(Platform, names_are_paths=True, stores_files=True, types=SPARK_TYPES)

S3 = _spark_storage("s3", Icon("bucket", "#3f8f3a"), aliases=("s3a", "s3n"))
GS = _spark_storage("gs", Icon("bucket", "#3f76e4"), aliases=("gcs",))
HDFS = _spark_storage("hdfs", Icon("bucket", "#a88400"))
DBFS = _spark_storage("dbfs", Icon("file", "#d9482f"))
FILE = _spark_storage("file", Icon("file", "#7a7468"), host="local")
OSS = Platform("oss", stores_files=True)
SFTP = Platform("sftp", Icon("file", "#7a7468"))

# Azure puts the container where others put a user name.
ABFSS = _spark_storage("abfss", Icon("bucket", "#1479c9"), host="container@server")
WASBS = Platform("wasbs", Icon("bucket", "#1479c9"), host="container@server", names_are_paths=True, stores_files=True)
ABFS = Platform("abfs", stores_files=True)
ADL = Platform("adl", stores_files=True)
WASB = Platform("wasb", stores_files=True)

HTTP = Platform("http", Icon("cloud", "#5f6b85"), names_are_paths=True)
HTTPS = Platform("https", Icon("cloud", "#5f6b85"), names_are_paths=True)
