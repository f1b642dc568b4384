# This cluster's name in the catalog. Required with PostgreSQL. It must not change afterwards.
cluster: ""
# Where several clusters have the same object and differ, the highest priority wins. Among equals, the first stays.
clusterPriority: 0
# Removes older changes from the catalog's history, such as 90d or 12h. Empty keeps everything. Where clusters share a
# catalog, the shortest applies to all of it.
historyRetention: ""

database:
  # A Secret in the release's namespace that holds a postgresql:// URL. With it, controller and server are separate
  # Deployments. Without it, one pod keeps SQLite on a volume.
  existingSecret: ""
  key: url

# The volume for SQLite. It is kept on uninstall, since history and tokens exist nowhere else.
persistence:
  size: 5Gi
  storageClass: ""
  existingClaim: ""

# The registry of every image that the chart names, such as registry.acme.io/mirror.
imageRegistry: ""
# Names of Secrets. Jobs use the same names, in their own namespaces.
imagePullSecrets: []
image:
  repository: headwater
  # By default, the chart's appVersion.
  tag: ""
  # Pins the image, as sha256:...
  digest: ""
  pullPolicy: IfNotPresent

watch:
  # Without any, all. With some, the controller has rights in those alone.
  namespaces: []
  # A label selector, such as shard=a, for several releases that share a cluster's objects.
  selector: ""

tokens:
  # A Secret that holds a YAML list of {name, token, write}. Edits take effect without a restart.
  existingSecret: ""
  key: tokens.yaml

jobs:
  # For a DatabaseProxy that names no image.
  postgresImage: postgres:17
  mysqlImage: mysql:8.4
  mariadbImage: mariadb:11.4
  mssqlImage: mcr.microsoft.com/mssql/server:2022-latest
  # For an object that names no timeout.
  timeoutSeconds: 900
  # How many run at once. Namespaces take turns.
  maxAtOnce: 4
  # Runs Sources' discovery. With it, whoever may write a Source may run a pod in its namespace.
  discovery: true
  # Each object's own podTemplate is laid over this one.
  podTemplate: {}
  # How often a small Job asks whether a Git branch has moved, for an object that names no interval.
  gitPollSeconds: 300
  # Lets a Job's pod reach only DNS, Headwater's server and Git.
  networkPolicy:
    enabled: true
    # A team's container gets a Secret, a ConfigMap's variables or a service account only once its pod has found the
    # policy enforced. With false it always does, and a migration that finds production's address may migrate it.
    requireEnforcement: true
    # Where Git servers are, such as 10.20.0.0/24. Only the port of the Git URL is opened.
    gitCidrs: []
    # OpenShift's DNS pods listen on 5353.
    dnsPorts: [53]

# With SQLite, the one pod is shaped by these.
controller:
  replicas: 1
  leaseSeconds: 30
  resyncSeconds: 600
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

server:
  replicas: 1
  anonymousRead: false
  # A header, such as X-Forwarded-User, that lets its bearer read. It needs networkPolicy, with your proxy in apiFrom.
  trustedUserHeader: ""
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 1Gi}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# Set runAsUser, runAsGroup and fsGroup to null where the platform assigns them. Jobs then leave theirs out too.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

log:
  level: info
  format: json

crds:
  # Only one release in a cluster can own them.
  install: true
  # Deleting a CRD deletes every object of its kind.
  keep: true

rbac:
  create: true
  # Add the kinds to the built-in view, edit and admin roles.
  aggregate: true
  # A DatabaseProxy runs a pod in its namespace. The built-in edit role can do so anyway. See jobs.discovery too.
  aggregateDatabaseProxies: true

# For a Deployment with more than one replica.
podDisruptionBudget:
  enabled: true

ingress:
  enabled: false
  className: ""
  host: ""
  annotations: {}
  tlsSecret: ""

networkPolicy:
  enabled: false
  # Who may reach the API, beside Headwater's own pods. Jobs have ports of their own. A list of NetworkPolicy peers.
  apiFrom: []
  # Who may read the metrics.
  metricsFrom: []

# These two need the Prometheus operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
