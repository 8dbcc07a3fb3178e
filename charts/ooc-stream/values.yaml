# docs/kubernetes.md is the manual. Values marked "Required" have no default.

image:
  # Required. Where you pushed the image that docker/Dockerfile builds.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""

# The tables of ooc.toml, as docs/configuration.md lists them. Secrets are refused here.
config:
  kafka:
    # Required.
    bootstrap_servers: ""

# Files to put beside ooc.toml, by name, such as a task or a calibration.
files: {}

# The names of Secrets that you make. In all but the last, each key is an environment variable.
secrets:
  # Required. For every pod: OOC_RECORD__URL, and any such as OOC_KAFKA__SASL_PASSWORD.
  shared: ""
  # Required by the console, unless a proxy signs people in: OOC_CONSOLE__TOKENS__NAME for each moderator.
  console: ""
  # Required by serve: OOC_SERVE__API_KEYS.
  serve: ""
  # For the pods that call a model: OPENAI_API_KEY, HF_TOKEN and the like.
  models: ""
  # Each key is a file in /etc/ooc-stream-tls, for the ssl_ settings under config.kafka.
  tls: ""

# Gives each of the five stages a workload of its own. Otherwise they run in `main`.
split: false

# Each worker creates the topics that are missing before it starts.
createTopics: true

# For the disks. The cluster's default if empty.
storageClass: ""

# Each entry under `workloads` may set any of these for itself.
defaults:
  replicas: 1
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { cpu: 1, memory: 1Gi }
  # Keep it 30 above config.worker.drain_timeout.
  graceSeconds: 60
  # How long a start may take, with a model's download.
  startSeconds: 900
  # Another tag than image.tag, for an upgrade in steps.
  tag: ""
  # More variables, by name.
  env: {}
  podAnnotations: {}
  volumes: []
  volumeMounts: []
  # More fields of the pod's spec, such as nodeSelector, tolerations, imagePullSecrets or serviceAccountName.
  pod:
    automountServiceAccountToken: false
    # The variables for a Service named ooc-... would look like our settings.
    enableServiceLinks: false
    # As process 1, ours would ignore a SIGTERM that comes while it starts.
    shareProcessNamespace: true
    securityContext:
      runAsNonRoot: true
      runAsUser: 10001
      runAsGroup: 10001
      fsGroup: 10001
      fsGroupChangePolicy: OnRootMismatch
      seccompProfile: { type: RuntimeDefault }

workloads:
  # The auditor and the recorder, and the stages unless they are split. It has one replica.
  main:
    disk: 10Gi
    # A model in the process runs as many threads as the limit has cores.
    resources: &with-model
      requests: { cpu: 1, memory: 1536Mi }
      limits: { cpu: 2, memory: 3Gi }
  console:
    enabled: true
  serve:
    enabled: false
    # Two, so that one answers while the other is replaced.
    replicas: 2
    disk: 5Gi
    resources: *with-model
    # A request may take 120 seconds.
    graceSeconds: 140
  s-proxy:
    resources: *with-model
  abduct: {}
  # It runs the built-in model, to check rewrites.
  act:
    resources: *with-model
  predict:
    resources: *with-model
  vote:
    disk: 10Gi

# A PodMonitor for the Prometheus Operator, and the dashboard in a ConfigMap for Grafana's sidecar.
# The shared Secret then needs OOC_WORKER__METRICS_TOKEN.
monitoring:
  enabled: false
  # The labels by which your Prometheus picks its PodMonitors.
  labels: {}

# KEDA scales s-proxy, abduct, act and predict on their lag. This needs `split` and `monitoring`.
autoscaling:
  enabled: false
  # Required by KEDA: the address of the Prometheus that scrapes this release.
  prometheus: ""
  # The unfinished items that call for one replica.
  itemsPerReplica: 200
