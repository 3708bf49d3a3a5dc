image:
  # A released chart names its image here. From a checkout, build the Dockerfile and push it to a registry of yours.
  repository: weir
  # The chart's appVersion by default.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Replicas share the jobs between them, and take over from one that is lost.
replicas: 1

# The one namespace whose FlinkAutoscalers Weir serves, with a Role there. Empty: all of them, with a ClusterRole.
watchNamespace: ""

# Hosts that a FlinkAutoscaler may name besides the Services of its own namespace, as [NAMESPACE=]HOST[:PORT].
allowHosts: []

# Stops every rescale. Weir goes on watching and recommending.
paused: false

# The most jobs that are rescaled at one time, over all replicas.
maxConcurrentRescales: 5

# A part of a spec that lies beneath every FlinkAutoscaler, such as mode: Auto. A resource's own fields win, and a list
# of its own replaces the one here.
defaults: {}

# The most that any FlinkAutoscaler may set: maxSlots, priority, allowStateLoss (false forbids it) and maxRescalesPerDay.
# A resource that sets no maxSlots gets the limit.
limits: {}

# On a shared Flink cluster, lets a job take slots that a job of lower priority in another namespace needs.
takeSlotsAcrossNamespaces: false

# Rights that only some FlinkAutoscalers need.
permissions:
  # List pods, to say why the TaskManagers that a rescale waits for do not start.
  listPods: true
  # Get Secrets by name, for target.tlsSecret, target.authSecret and target.kafka.secret.
  secrets: false
  # Patch FlinkDeployments and FlinkSessionJobs, for writeOverrides.
  writeOverrides: false
  # Scale Deployments and StatefulSets, and list and annotate pods, for target.taskManagers and standalone FlinkDeployments.
  taskManagers: false

alerts:
  # How long a problem lasts before it is an alert, for pushes and for the PrometheusRule.
  after: 5m
  # Added to every alert, such as cluster: eu-1. It may replace severity: warning.
  labels: {}
  # The labels of each FlinkAutoscaler that go to its alerts and metrics, such as team.
  resourceLabels: []
  # A Secret with any of the keys WEIR_ALERTMANAGER_URL, WEIR_SLACK_URL and WEIR_WEBHOOK_URL. Weir pushes alerts there.
  secretName: ""
  # Also put what a job's exceptions say, which can quote its records, into alerts, the history, the pages and the log.
  shareExceptionMessages: false

# What each job did and what Weir decided. Without a volume or a Secret, none is kept.
history:
  # An SQLite file, for one replica. Uninstalling leaves the claim.
  volume:
    enabled: false
    # Keep it well above maxSize.
    size: 2Gi
    storageClassName: ""
    # A claim of your own, instead of the chart's.
    existingClaim: ""
  # A Secret whose key WEIR_HISTORY holds one or more postgres:// URLs, a line each.
  secretName: ""
  # The store remembers these two, and deletes what is beyond them. Empty: it keeps its own, 35d and 1Gi if it is new.
  retention: ""
  # For the file, or for each server.
  maxSize: ""

# A ConfigMap of PEM certificates that Weir trusts beside the public ones, as for a webhook or a PostgreSQL server.
caConfigMap: ""

# Who may read /metrics, which names every namespace's jobs and vertices. By default nobody may. The ServiceMonitor
# below needs neither of these: the chart makes a token for it.
metrics:
  # A Secret whose key WEIR_METRICS_TOKEN a scraper must send as a bearer token. Restart Weir after changing it.
  secretName: ""
  # Anyone who can reach Weir's port may read it.
  public: false

# Each object takes the labels by which Prometheus or Grafana selects it, such as release: kube-prometheus-stack.
monitoring:
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
  prometheusRule:
    enabled: false
    labels: {}
    # Bridges a restart of Weir. It needs Prometheus 2.42; empty leaves it out.
    keepFiringFor: 2m
    # Where your team reads Weir's docs/alerts.md. Each alert links to its own section.
    runbookUrl: docs/alerts.md
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

crds:
  # Installs and upgrades the CRD with the release, unless something else already manages it. Uninstalling leaves it.
  install: true

rbac:
  # Lets the cluster's view, edit and admin roles read or change FlinkAutoscalers. It takes two ClusterRoles.
  aggregate: true

serviceAccount:
  annotations: {}

log:
  # json or text.
  format: json
  # A level, or a filter such as "info,weir=debug".
  level: info

resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 256Mi

podDisruptionBudget:
  # It takes effect with two replicas or more.
  enabled: true

networkPolicy:
  enabled: false
  # The peers that may reach Weir's port, such as Prometheus. Empty: nobody. They need no token unless there is one,
  # from metrics.secretName or the ServiceMonitor. Only a network plugin that enforces policies keeps the others out.
  from: []
  # Egress rules. Empty: anywhere. Weir needs DNS, the API server, the JobManagers, and any Kafka brokers and
  # history servers.
  egress: []

# Added to every object of the chart.
commonLabels: {}
podLabels: {}
podAnnotations: {}

# These two meet the restricted Pod Security Standard. With a history volume, fsGroup is 65532 unless you set it; null
# leaves it to the cluster, as OpenShift needs. In the values of a parent chart, where Helm drops a null, write "".
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
extraArgs: []
extraEnv: []
