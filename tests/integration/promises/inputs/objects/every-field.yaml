# Between them, these objects use every field of every kind.
apiVersion: headwater.dev/v1alpha1
kind: Workspace
metadata: {name: depot, namespace: depot}
spec:
  description: Stock, in Zürich and 東京. It's **counted** nightly; 100% of it, in C:\stock.
  owners: [depot@acme.io]
  repository: https://git.acme.io/depot
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: stock, namespace: depot}
spec:
  workspace: depot
  suspend: false
  deletionPolicy: Orphan
  uri: postgres://stock.acme.io/stock
  aliases: ["postgres://pooler.acme.io:6432/stock"]
  displayName: Stock
  description: What is on the shelves.
  owners: [depot@acme.io]
  tags: [production]
  roles:
    - {name: pickers, members: [{name: kim, inherit: false, setRole: true}]}
    - {name: kim}
    - {name: admin, superuser: true}
  grants:
    - {principal: pickers, privileges: [read], schema: public}
    - {principal: kim, privileges: [update], columns: [count], deny: true, scope: the night shift}
  schemaUsage: [{name: public, principals: [pickers]}]
  discovery:
    type: postgres
    interval: 1h30m
    timeout: 10m
    secretRef: {name: stock-scanner}
    serviceAccountName: scanner
    include: ["public.*"]
    exclude: ["tmp_*"]
    options: {timeout: 30}
    image: registry.acme.io/headwater:1
    podTemplate:
      metadata: {labels: {team: depot}, annotations: {acme.io/cost-centre: "7"}}
      spec:
        imagePullSecrets: [{name: registry}]
        serviceAccountName: jobs
        resources: {requests: {cpu: 100m}, limits: {memory: 1Gi}}
        containers: [{name: scan, resources: {requests: {cpu: 1}, limits: {memory: 2Gi}}}]
        securityContext:
          runAsNonRoot: true
          seccompProfile: {type: Localhost, localhostProfile: jobs.json}
          runAsUser: 1000
          runAsGroup: 1000
          fsGroup: 1000
        nodeSelector: {pool: batch}
        tolerations: [{key: batch, operator: Equal, value: "yes", effect: NoExecute, tolerationSeconds: 60}]
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]
        priorityClassName: low
        runtimeClassName: gvisor
---
apiVersion: headwater.dev/v1alpha1
kind: Source
metadata: {name: schemas, namespace: depot}
spec:
  workspace: depot
  uri: avro://git.acme.io/depot
  discovery:
    git: {url: "https://git.acme.io/depot.git", ref: main, path: schemas, secretRef: {name: git}}
---
apiVersion: headwater.dev/v1alpha1
kind: DataAsset
metadata:
  name: shelves
  namespace: depot
  annotations: {headwater.dev/git-file: depot/shelves.yaml, headwater.dev/git-revision: 4f2a9c1}
spec:
  workspace: depot
  suspend: false
  deletionPolicy: Delete
  uri: postgres://stock.acme.io/stock.public.shelves
  role: Own
  previousUris: ["postgres://stock.acme.io/stock.public.racks"]
  deprecated: Use `bins` from May.
  type: Dataset
  subType: View
  displayName: Shelves
  description: One row for each shelf and part.
  owners: [depot@acme.io]
  tags: [tier-2]
  terms: [Stock]
  links: [{name: runbook, url: "https://wiki.acme.io/shelves"}]
  properties: {retentionDays: 30, audited: false, share: 0.5, sites: [Zürich, 東京], contact: {team: depot}}
  schema:
    columns:
      - {name: id, type: bigint, nullable: false, required: true, unique: true, generated: identity}
      - {name: sku, type: text, description: The part., tags: [key], facts: {collation: C}}
      - {name: count, type: integer, default: "0", checks: [">= 0"]}
      - {name: layout, type: jsonb, cut: depth}
    primaryKey: [id]
    uniqueKeys: [[id, sku]]
    foreignKeys: [{columns: [sku], references: "postgres://db.acme.io/shop.public.products", referencedColumns: [sku]}]
    checks: [count < 10000]
    facts: {partitioned: false}
  definition: SELECT id, sku, count, layout FROM bins
  grants:
    - {principal: kim, privileges: [read, write], columns: [sku], deny: false, scope: Zürich}
  security: {invoker: false, runsAs: admin, updatable: [update], rowLevel: true}
  lineage:
    upstream: ["postgres://pooler.acme.io:6432/stock.public.bins"]
    downstream: ["metabase://bi.acme.io/stock"]
---
apiVersion: headwater.dev/v1alpha1
kind: DataAsset
metadata: {name: parcels, namespace: depot}
spec:
  workspace: depot
  uri: kafka://broker.acme.io:9092/parcels
  schemaFrom: protobuf://github.com/acme/shop/schemas/parcel.proto:acme.Parcel
  schema: {columns: [{name: recipient, tags: [pii]}]}
---
# A second claim on the same URI, which loses.
apiVersion: headwater.dev/v1alpha1
kind: DataAsset
metadata: {name: accounts, namespace: depot}
spec: {workspace: depot, uri: "salesforce://acme/Account", description: Whom we deliver to.}
---
apiVersion: headwater.dev/v1alpha1
kind: LineageLink
metadata: {name: restock, namespace: depot}
spec:
  workspace: depot
  suspend: false
  deletionPolicy: Delete
  from: postgres://db.acme.io/shop.public.order_lines
  to: postgres://stock.acme.io/stock.public.racks
  type: Data
  columns: [{from: quantity, to: count, transformation: count - quantity}]
  indirectColumns: [{from: sku, to: count, transformation: join}]
  untracedColumns: [layout]
---
apiVersion: headwater.dev/v1alpha1
kind: DatabaseProxy
metadata: {name: from-git, namespace: depot}
spec:
  workspace: depot
  suspend: true
  deletionPolicy: Orphan
  production: {uri: "postgres://stock.acme.io/stock", schemas: [public]}
  image: postgres:16
  migrations:
    git: {url: "git@git.acme.io:depot.git", ref: v1.2, path: db, secretRef: {name: git}}
    format: flyway
    placeholders: {owner: depot}
  bootstrap: {roles: [pickers], extensions: [citext], sql: CREATE SCHEMA audit}
  include: ["public.*"]
  exclude: ["tmp_*"]
  mode: Check
  check: {failOn: consumed, allow: [shelves.layout]}
  interval: 30m
  timeout: 5m
  podTemplate:
    metadata: {labels: {team: depot}, annotations: {acme.io/cost-centre: "7"}}
    spec:
      imagePullSecrets: [{name: registry}]
      serviceAccountName: jobs
      resources: {requests: {cpu: 100m}, limits: {memory: 1Gi}}
      containers: [{name: database, resources: {requests: {cpu: 1}, limits: {memory: 2Gi}}}]
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: Localhost, localhostProfile: jobs.json}
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
      nodeSelector: {pool: batch}
      tolerations: [{key: batch, operator: Equal, value: "yes", effect: NoExecute, tolerationSeconds: 60}]
      affinity: {podAntiAffinity: {}}
      priorityClassName: low
      runtimeClassName: gvisor
---
apiVersion: headwater.dev/v1alpha1
kind: DatabaseProxy
metadata: {name: own-image, namespace: depot}
spec:
  workspace: depot
  production: {uri: "mssql://erp.acme.io/erp"}
  acceptEula: true
  migrations:
    configMap: {name: erp-migrations, items: [{key: first, path: V1__first.sql}]}
    containers:
      - name: migrate
        image: registry.acme.io/erp:4
        imagePullPolicy: Always
        command: [migrate]
        args: [up]
        workingDir: /app
        resources: {requests: {cpu: 100m}, limits: {memory: 1Gi}}
        env:
          - {name: MODE, value: test}
          - {name: LICENCE, valueFrom: {secretKeyRef: {name: erp, key: licence, optional: true}}}
          - {name: REGION, valueFrom: {configMapKeyRef: {name: erp, key: region, optional: false}}}
          - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        envFrom:
          - {prefix: ERP_, secretRef: {name: erp, optional: true}}
          - {configMapRef: {name: erp, optional: true}}
        securityContext:
          runAsNonRoot: true
          seccompProfile: {type: Localhost, localhostProfile: jobs.json}
          runAsUser: 1000
          runAsGroup: 1000
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
