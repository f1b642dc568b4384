apiVersion: headwater.dev/v1alpha1
kind: Workspace
metadata: {name: analytics, namespace: analytics}
spec:
  description: The warehouse, and what is built on it.
  owners: [analytics@acme.io]
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: warehouse, namespace: analytics}
spec:
  workspace: analytics
  uri: bigquery:acme-dw
  displayName: Warehouse
  roles:
    - {name: analysts, members: [{name: grace@acme.io}]}
    - {name: grace@acme.io}
    - {name: loader}
---
apiVersion: headwater.dev/v1alpha1
kind: DataAsset
metadata: {name: raw-orders, namespace: analytics}
spec:
  workspace: analytics
  uri: bigquery:acme-dw.raw.orders
  subType: Table
  description: Last night's copy of the shop's orders, without addresses.
  grants:
    - {principal: analysts, privileges: [read]}
    - {principal: loader, privileges: [write]}
---
apiVersion: headwater.dev/v1alpha1
kind: LineageLink
metadata: {name: copy-orders, namespace: analytics}
spec:
  workspace: analytics
  from: postgres://db.acme.io:5432/shop.public.orders
  to: bigquery:acme-dw.raw.orders
  columns:
    - {from: customer_id, to: customer_id}
    - {from: total, to: total}
    - {from: placed_at, to: placed_at}
---
apiVersion: headwater.dev/v1alpha1
kind: DataAsset
metadata: {name: raw-customers, namespace: analytics}
spec:
  workspace: analytics
  uri: bigquery:acme-dw.raw.customers
  subType: Table
  grants:
    - {principal: analysts, privileges: [read], columns: [id, country]}
    - {principal: loader, privileges: [read, write]}
---
# The copy reads the replica, which the shop's Source names as an alias.
apiVersion: headwater.dev/v1alpha1
kind: LineageLink
metadata: {name: copy-customers, namespace: analytics}
spec:
  workspace: analytics
  from: postgres://replica.acme.io:5432/shop.public.customers
  to: bigquery:acme-dw.raw.customers
  columns:
    - {from: id, to: id}
    - {from: email, to: email}
    - {from: country, to: country}
---
apiVersion: headwater.dev/v1alpha1
kind: DataAsset
metadata: {name: nightly, namespace: analytics}
spec:
  workspace: analytics
  uri: airflow://airflow.acme.io:8080/nightly
  type: Pipeline
  subType: Airflow DAG
  properties: {schedule: "0 2 * * *"}
---
# The * reaches every model of the project, also those that are added later.
apiVersion: headwater.dev/v1alpha1
kind: LineageLink
metadata: {name: nightly-runs-dbt, namespace: analytics}
spec:
  workspace: analytics
  from: airflow://airflow.acme.io:8080/nightly
  to: dbt:acme.prod.*
  type: Trigger
---
apiVersion: headwater.dev/v1alpha1
kind: DataAsset
metadata: {name: revenue-model, namespace: analytics}
spec:
  workspace: analytics
  uri: dbt:acme.prod.daily_revenue
  type: Pipeline
  subType: dbt model
  lineage:
    upstream: ["bigquery:acme-dw.raw.orders"]
    downstream: ["bigquery:acme-dw.marts.daily_revenue"]
---
# A mapping from a pipeline's input to its output answers for the way through it.
apiVersion: headwater.dev/v1alpha1
kind: LineageLink
metadata: {name: revenue-columns, namespace: analytics}
spec:
  workspace: analytics
  from: bigquery:acme-dw.raw.orders
  to: bigquery:acme-dw.marts.daily_revenue
  columns:
    - {from: placed_at, to: day, transformation: date(placed_at)}
    - {from: total, to: amount, transformation: sum(total)}
---
apiVersion: headwater.dev/v1alpha1
kind: DataAsset
metadata: {name: features-model, namespace: analytics}
spec:
  workspace: analytics
  uri: dbt:acme.prod.customer_features
  type: Pipeline
  subType: dbt model
  lineage:
    upstream: ["bigquery:acme-dw.raw.orders", "bigquery:acme-dw.raw.customers"]
    downstream: ["bigquery:acme-dw.marts.customer_features"]
---
apiVersion: headwater.dev/v1alpha1
kind: DataAsset
metadata: {name: daily-revenue, namespace: analytics}
spec:
  workspace: analytics
  uri: bigquery:acme-dw.marts.daily_revenue
  subType: Table
  owners: [analytics@acme.io]
  tags: [tier-1]
  schema:
    columns:
      - {name: day, type: DATE, nullable: false}
      - {name: amount, type: NUMERIC, description: "In euros, with tax."}
    primaryKey: [day]
---
apiVersion: headwater.dev/v1alpha1
kind: DataAsset
metadata: {name: customer-features, namespace: analytics}
spec:
  workspace: analytics
  uri: bigquery:acme-dw.marts.customer_features
  subType: Table
  owners: [analytics@acme.io]
---
apiVersion: headwater.dev/v1alpha1
kind: DataAsset
metadata: {name: revenue-dashboard, namespace: analytics}
spec:
  workspace: analytics
  uri: metabase://bi.acme.io/revenue
  type: Dashboard
  displayName: Revenue
  owners: [finance@acme.io]
---
apiVersion: headwater.dev/v1alpha1
kind: LineageLink
metadata: {name: revenue-chart, namespace: analytics}
spec:
  workspace: analytics
  from: bigquery:acme-dw.marts.daily_revenue
  to: metabase://bi.acme.io/revenue
  columns:
    - {from: day, to: day}
    - {from: amount, to: revenue}
---
apiVersion: headwater.dev/v1alpha1
kind: DataAsset
metadata: {name: churn, namespace: analytics}
spec:
  workspace: analytics
  uri: mlflow://ml.acme.io/churn
  type: MlModel
  description: How likely a customer is to place no order in the next 90 days.
  owners: [data-science@acme.io]
  lineage:
    upstream: ["bigquery:acme-dw.marts.customer_features"]
---
# Tags another team's table without claiming it. Columns that are made from these inherit the tag.
apiVersion: headwater.dev/v1alpha1
kind: DataAsset
metadata: {name: customers-pii, namespace: analytics}
spec:
  workspace: analytics
  role: Annotate
  uri: postgres://db.acme.io:5432/shop.public.customers
  schema:
    columns:
      - {name: email, tags: [pii]}
      - {name: name, tags: [pii]}
