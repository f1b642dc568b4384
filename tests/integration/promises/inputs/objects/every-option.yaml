# Every option of every extractor. `bucket` is none: beside the Source's own uri, it was always refused.
apiVersion: headwater.dev/v1alpha1
kind: Workspace
metadata: {name: scans}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: postgres-1}
spec:
  workspace: scans
  uri: postgres://db.acme.io/shop
  discovery:
    type: postgres
    options:
      uri: "postgres://db.acme.io/shop"
      address: "replica.acme.io:5432"
      timeout: 30
      schema: [public]
      table: [orders]
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: mysql-1}
spec:
  workspace: scans
  uri: mysql://db.acme.io/shop
  discovery:
    type: mysql
    options: {uri: "mysql://db.acme.io/shop", address: "replica.acme.io:3306", timeout: 30, table: [orders]}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: mariadb-1}
spec:
  workspace: scans
  uri: mariadb://maria.acme.io/shop
  discovery:
    type: mariadb
    options: {uri: "mariadb://maria.acme.io/shop", address: "replica.acme.io:3306", timeout: 30, table: [orders]}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: mssql-1}
spec:
  workspace: scans
  uri: mssql://db.acme.io/shop
  discovery:
    type: mssql
    options:
      uri: "mssql://db.acme.io/shop"
      address: "replica.acme.io:1433"
      timeout: 30
      schema: [dbo]
      table: [orders]
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: kafka-1}
spec:
  workspace: scans
  uri: kafka://broker.acme.io:9092
  discovery:
    type: kafka
    options:
      uri: "kafka://broker.acme.io:9092"
      address: "a.acme.io:9093,b.acme.io:9093"
      tls: true
      saslMechanism: SCRAM-SHA-512
      schemaRegistry: "https://registry.acme.io"
      timeout: 30
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: kafka-connect-1}
spec:
  workspace: scans
  uri: kafka-connect://connect.acme.io:8083
  discovery:
    type: kafka-connect
    options:
      uri: "kafka-connect://connect.acme.io:8083"
      kafka: "kafka://broker.acme.io:9092"
      url: "https://connect.acme.io"
      timeout: 30
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: kafka-connect-2}
spec:
  workspace: scans
  uri: kafka-connect://files.acme.io:8083
  discovery:
    type: kafka-connect
    git: {url: "https://github.com/acme/shop.git"}
    options: {kafka: "kafka://broker.acme.io:9092", files: [streams/sink.json]}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: flink-1}
spec:
  workspace: scans
  uri: flink://flink.acme.io:8081
  discovery:
    type: flink
    options: {uri: "flink://flink.acme.io:8081", url: "https://flink.acme.io", timeout: 30}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: flink-2}
spec:
  workspace: scans
  uri: flink://files.acme.io:8081
  discovery:
    type: flink
    git: {url: "https://github.com/acme/shop.git"}
    options: {files: [streams], repository: "https://github.com/acme/shop"}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: opensearch-1}
spec:
  workspace: scans
  uri: opensearch://search.acme.io:9200
  discovery:
    type: opensearch
    options: {uri: "opensearch://search.acme.io:9200", url: "https://search.acme.io", timeout: 30}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: s3-1}
spec:
  workspace: scans
  uri: s3://lake
  discovery:
    type: s3
    options:
      uri: "s3://lake/raw"
      endpointUrl: "https://minio.acme.io"
      region: eu-west-1
      includePrefix: [orders/, returns/]
      excludePrefix: [orders/tmp/]
      lookbackDays: 7
      recentFileCount: 5
      rowSampleCount: 100
      skipProfiling: true
      timeout: 30
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: avro-1}
spec:
  workspace: scans
  uri: avro://github.com/acme/shop
  discovery:
    type: avro
    git: {url: "https://github.com/acme/shop.git"}
    options: {files: [schemas], repository: "https://github.com/acme/shop"}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: protobuf-1}
spec:
  workspace: scans
  uri: protobuf://github.com/acme/shop
  discovery:
    type: protobuf
    git: {url: "https://github.com/acme/shop.git"}
    options: {files: ["schemas/*.proto"], importRoot: [schemas], repository: "https://github.com/acme/shop"}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: json-schema-1}
spec:
  workspace: scans
  uri: json-schema://github.com/acme/shop
  discovery:
    type: json-schema
    git: {url: "https://github.com/acme/shop.git"}
    options: {files: [schemas/review.json], repository: "https://github.com/acme/shop"}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: spark-schema-1}
spec:
  workspace: scans
  uri: s3://lake/clicks
  discovery:
    type: spark-schema
    git: {url: "https://github.com/acme/shop.git"}
    options: {files: [schemas/clicks.json], uri: "s3://lake/clicks"}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: dbt-1}
spec:
  workspace: scans
  uri: dbt:billing
  discovery:
    type: dbt
    git: {url: "https://github.com/acme/shop.git"}
    options:
      manifest: dbt/manifest.json
      catalogFile: dbt/catalog.json
      target: prod
      warehouse: "postgres://db.acme.io"
      project: billing
      projectDir: dbt
      materializeTests: false
      repository: "https://github.com/acme/shop"
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: pandera-1}
spec:
  workspace: scans
  uri: postgres://db.acme.io/one
  discovery:
    type: pandera
    git: {url: "https://github.com/acme/shop.git"}
    options: {files: [schemas/orders.yaml], uri: "postgres://db.acme.io/shop.public.orders"}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: pandera-2}
spec:
  workspace: scans
  uri: postgres://db.acme.io/two
  discovery:
    type: pandera
    git: {url: "https://github.com/acme/shop.git"}
    options: {object: "checks:Orders", uri: "postgres://db.acme.io/shop.public.orders"}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: dagster-1}
spec:
  workspace: scans
  uri: dagster://prod
  discovery:
    type: dagster
    git: {url: "https://github.com/acme/shop.git"}
    options: {object: "acme_assets:defs", deployment: prod, warehouse: "postgres://db.acme.io"}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: openlineage-1}
spec:
  workspace: scans
  uri: airflow://airflow.acme.io:8080
  discovery:
    type: openlineage
    git: {url: "https://github.com/acme/shop.git"}
    options: {files: [requests/run.json]}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: python-1}
spec:
  workspace: scans
  uri: python://github.com/acme/shop
  discovery:
    type: python
    git: {url: "https://github.com/acme/shop.git"}
    options:
      projectRoot: app
      emitterFilePath: events.py
      emitterFunction: emit
      emitterPayloadParameter: event
      eventNameKey: name
      repository: "https://github.com/acme/shop"
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: typescript-1}
spec:
  workspace: scans
  uri: typescript://github.com/acme/one
  discovery:
    type: typescript
    git: {url: "https://github.com/acme/shop.git"}
    options: {projectRoot: app, library: segment, repository: "https://github.com/acme/shop"}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: typescript-2}
spec:
  workspace: scans
  uri: typescript://github.com/acme/two
  discovery:
    type: typescript
    git: {url: "https://github.com/acme/shop.git"}
    options:
      emitterFilePath: events.ts
      emitterFunction: emit
      emitterPayloadParameter: event
      emitterNameParameter: name
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: typescript-3}
spec:
  workspace: scans
  uri: typescript://github.com/acme/three
  discovery:
    type: typescript
    git: {url: "https://github.com/acme/shop.git"}
    options:
      emitterFilePath: events.ts
      emitterFunction: emit
      emitterPayloadParameter: event
      eventNameKey: name
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: pyspark-1}
spec:
  workspace: scans
  uri: pyspark://github.com/acme/one
  discovery:
    type: pyspark
    git: {url: "https://github.com/acme/shop.git"}
    options:
      projectRoot: app
      sparkJobEntrypoint: events.py --day 2024-04-06
      csvSchemaFile: tables.csv
      warehouse: "hive://hive.acme.io:10000"
      timeout: 900
      repository: "https://github.com/acme/shop"
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: pyspark-2}
spec:
  workspace: scans
  uri: pyspark://github.com/acme/two
  discovery:
    type: pyspark
    git: {url: "https://github.com/acme/shop.git"}
    options: {sparkJobEntrypoint: app/events.py, connectionString: "hive://hive.acme.io:10000"}
---
# Options may be spelt as their flags are, or with underscores.
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: s3-2}
spec:
  workspace: scans
  uri: s3://dashes
  discovery:
    type: s3
    options: {lookback-days: 7, skip-profiling: true}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: s3-3}
spec:
  workspace: scans
  uri: s3://underscores
  discovery:
    type: s3
    options: {lookback_days: 7, include_prefix: [orders/]}
---
# One value stands for a list, text for a number, and a number for text.
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: s3-4}
spec:
  workspace: scans
  uri: s3://loose
  discovery:
    type: s3
    options: {includePrefix: orders/, excludePrefix: [2019], lookbackDays: "7", skipProfiling: false}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: postgres-2}
spec:
  workspace: scans
  uri: postgres://db.acme.io/loose
  discovery:
    type: postgres
    options: {schema: "public,audit", table: orders, timeout: "30"}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: protobuf-2}
spec:
  workspace: scans
  uri: protobuf://github.com/acme/loose
  discovery:
    type: protobuf
    git: {url: "https://github.com/acme/shop.git"}
    options: {files: schemas, importRoot: schemas}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: dbt-2}
spec:
  workspace: scans
  uri: dbt:loose
  discovery:
    type: dbt
    git: {url: "https://github.com/acme/shop.git"}
    options: {manifest: dbt/manifest.json, target: 2024, warehouse: "postgres://db.acme.io"}
---
# A scan takes these two, though they bear only on migrations.
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: postgres-3}
spec:
  workspace: scans
  uri: postgres://db.acme.io/unused
  discovery:
    type: postgres
    options: {format: flyway, placeholder: [owner=shop]}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: mysql-2}
spec:
  workspace: scans
  uri: mysql://mysql.acme.io/unused
  discovery:
    type: mysql
    options: {format: flyway, placeholder: [owner=shop]}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: mariadb-2}
spec:
  workspace: scans
  uri: mariadb://mariadb.acme.io/unused
  discovery:
    type: mariadb
    options: {format: flyway, placeholder: [owner=shop]}
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: mssql-2}
spec:
  workspace: scans
  uri: mssql://mssql.acme.io/unused
  discovery:
    type: mssql
    options: {format: flyway, placeholder: [owner=shop]}
