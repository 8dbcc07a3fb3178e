{{/* A workload's pod. It takes `root`, the workload's `name`, its `args`, whether it `callsModels`, and its `own` values. */}}
{{- define "ooc.pod" -}}
{{- $values := .root.Values -}}
{{- $port := ternary "metrics" "http" (ne .name "console") -}}
metadata:
  labels:
    {{- include "ooc.labels" .root | nindent 4 }}
    app.kubernetes.io/component: {{ .name }}
  annotations:
    # A process reads its configuration once, so a change must replace the pod.
    checksum/config: {{ list $values.config $values.files | toJson | sha256sum }}
    {{- range $key, $value := .own.podAnnotations }}
    {{ $key }}: {{ quote $value }}
    {{- end }}
spec:
  {{- toYaml .own.pod | nindent 2 }}
  terminationGracePeriodSeconds: {{ .own.graceSeconds }}
  {{- /* serve and the console must start even while Kafka is away. */}}
  {{- if and $values.createTopics (eq (first .args) "worker") }}
  initContainers:
    - name: topics
      args: [topics, create]
      {{- include "ooc.container" . | nindent 6 }}
  {{- end }}
  containers:
    - name: {{ .name }}
      args: {{ toJson .args }}
      {{- include "ooc.container" . | nindent 6 }}
      ports:
        {{- if ne .name "console" }}
        - { name: metrics, containerPort: 8080 }
        {{- end }}
        {{- if ne (first .args) "worker" }}
        - { name: http, containerPort: 8000 }
      lifecycle:
        # Requests go on arriving until every node has heard that the pod is leaving.
        preStop: { exec: { command: [sleep, "5"] } }
        {{- end }}
      # The port opens once the model has loaded, and liveness is not asked before that.
      startupProbe:
        httpGet: { path: /healthz, port: {{ $port }} }
        periodSeconds: 5
        timeoutSeconds: 5
        failureThreshold: {{ div .own.startSeconds 5 }}
      livenessProbe:
        httpGet: { path: /healthz, port: {{ $port }} }
        periodSeconds: 15
        timeoutSeconds: 10
        failureThreshold: 4
      readinessProbe:
        httpGet: { path: /readyz, port: {{ $port }} }
        periodSeconds: 5
        timeoutSeconds: 5
  volumes:
    - { name: config, configMap: { name: {{ include "ooc.name" .root }}-config } }
    - { name: tmp, emptyDir: {} }
    {{- if and .callsModels (not .own.disk) }}
    - { name: data, emptyDir: {} }
    {{- end }}
    {{- with $values.secrets.tls }}
    - { name: tls, secret: { secretName: {{ quote . }}, defaultMode: 0440 } }
    {{- end }}
    {{- range .own.volumes }}
    - {{ toJson . }}
    {{- end }}
{{- end -}}

{{- define "ooc.container" -}}
{{- $values := .root.Values -}}
{{- $env := dict "OOC_CONFIG" "/etc/ooc-stream/ooc.toml" -}}
{{- if eq .name "console" -}}
  {{- $env = merge $env (dict "OOC_CONSOLE__HOST" "0.0.0.0" "OOC_CONSOLE__PORT" 8000) -}}
{{- else if eq .name "serve" -}}
  {{- $env = merge $env (dict "OOC_SERVE__HOST" "0.0.0.0" "OOC_SERVE__PORT" 8000 "OOC_SERVE__METRICS_PORT" 8080) -}}
  {{- /* If it joined vote's group, each change of its replicas would move the ledger's partitions. */ -}}
  {{- $env = merge $env (dict "OOC_SERVE__VOTE" "false" "OOC_RECORD__FOLDER" "/var/lib/ooc-stream") -}}
{{- else -}}
  {{- $env = merge $env (dict "OOC_WORKER__HOST" "0.0.0.0" "OOC_WORKER__PORT" 8080) -}}
{{- end -}}
{{- if .own.disk -}}
  {{- $env = merge $env (dict "OOC_AUDIT__STORE" "/var/lib/ooc-stream" "SQLITE_TMPDIR" "/var/lib/ooc-stream") -}}
{{- end -}}
{{- if .callsModels -}}
  {{- $env = merge $env (dict "HF_HOME" "/var/lib/ooc-stream/huggingface") -}}
{{- end -}}
image: "{{ $values.image.repository }}:{{ .own.tag | default $values.image.tag | default .root.Chart.AppVersion | toJson | trimAll "\"" }}"
# A classifier's module among `files` is imported from here.
workingDir: /etc/ooc-stream
env:
  # By its key, so that a Secret without it stops the pod. Otherwise each pod would make a record of its own.
  - name: OOC_RECORD__URL
    valueFrom: { secretKeyRef: { name: {{ quote $values.secrets.shared }}, key: OOC_RECORD__URL } }
  {{- if $values.monitoring.enabled }}
  - name: OOC_WORKER__METRICS_TOKEN
    valueFrom: { secretKeyRef: { name: {{ quote $values.secrets.shared }}, key: OOC_WORKER__METRICS_TOKEN } }
  {{- end }}
  {{- range $name, $value := merge $env .own.env }}
  - { name: {{ quote $name }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | toJson }} }
  {{- end }}
envFrom:
  {{- range compact (list $values.secrets.shared (and .callsModels $values.secrets.models) (get $values.secrets .name)) }}
  - secretRef: { name: {{ quote . }} }
  {{- end }}
volumeMounts:
  - { name: config, mountPath: /etc/ooc-stream, readOnly: true }
  - { name: tmp, mountPath: /tmp }
  {{- if or .own.disk .callsModels }}
  - { name: data, mountPath: /var/lib/ooc-stream }
  {{- end }}
  {{- if $values.secrets.tls }}
  - { name: tls, mountPath: /etc/ooc-stream-tls, readOnly: true }
  {{- end }}
  {{- range .own.volumeMounts }}
  - {{ toJson . }}
  {{- end }}
resources: {{ toJson .own.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
# A process that cannot start says why on its last line, which `kubectl describe` then shows.
terminationMessagePolicy: FallbackToLogsOnError
{{- end -}}
