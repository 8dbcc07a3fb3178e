{{- include "ooc.check" . }}
{{- $calling := list "s-proxy" "abduct" "act" "predict" }}
{{- /* The auditor is in `main` in both forms, so that it keeps its store when `split` changes. */}}
{{- $commands := dict "main" (list "worker" "all") }}
{{- if .Values.split }}
  {{- $commands = dict "main" (list "worker" "auditor" "recorder") }}
  {{- range append $calling "vote" }}
    {{- $commands = set $commands . (list "worker" .) }}
  {{- end }}
{{- end }}
{{- range list "console" "serve" }}
  {{- if (get $.Values.workloads .).enabled }}
    {{- $commands = set $commands . (list .) }}
  {{- end }}
{{- end }}

{{- range $name, $args := $commands }}
{{- $own := mergeOverwrite (deepCopy $.Values.defaults) (get $.Values.workloads $name | default dict) }}
{{- $fullName := printf "%s-%s" (include "ooc.name" $) $name }}
{{- $labels := printf "%s\napp.kubernetes.io/component: %s" (include "ooc.labels" $) $name }}
{{- $kind := ternary "Deployment" "StatefulSet" (empty $own.disk) }}
{{- $scaled := and $.Values.autoscaling.enabled (has $name $calling) }}
{{- $callsModels := has (last $args) (concat $calling (list "all" "serve")) }}
---
apiVersion: apps/v1
kind: {{ $kind }}
metadata:
  name: {{ $fullName }}
  labels: {{- $labels | nindent 4 }}
spec:
  {{- if not $scaled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    {{- include "ooc.pod" (dict "root" $ "name" $name "args" $args "own" $own "callsModels" $callsModels) | nindent 4 }}
  {{- if $own.disk }}
  # A StatefulSet ends a pod before it starts the successor, which gets the same disk and host name.
  serviceName: {{ $fullName }}
  # Otherwise a pod that never became ready would hold up the upgrade that mends it.
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: {{ quote $own.disk }} } }
        {{- with $.Values.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
  {{- end }}

{{- if ne (first $args) "worker" }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $fullName }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports: [{ name: http, port: 80, targetPort: http }]
{{- end }}

{{- if or $scaled (gt (int $own.replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $fullName }}
  labels: {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- $labels | nindent 6 }}
{{- end }}

{{- if $scaled }}
{{- $series := printf "{job=\"%s/%s\", stage=\"%s\"}" $.Release.Namespace (include "ooc.name" $) $name }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ $fullName }}
  labels: {{- $labels | nindent 4 }}
spec:
  scaleTargetRef: { kind: {{ $kind }}, name: {{ $fullName }} }
  # With no replica, nothing would report the lag. One beyond the partitions would be idle.
  minReplicaCount: {{ max 1 $own.replicas }}
  maxReplicaCount: {{ max $own.replicas (dig "kafka" "partitions" 6 $.Values.config) }}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ quote $.Values.autoscaling.prometheus }}
        # More replicas do not help a stage that waits for its model, or for later stages.
        query: >-
          sum(ooc_lag_items{{ $series }})
          * (1 - (max(max_over_time(ooc_paused{{ $series }}[2m])) or vector(0)))
        threshold: {{ int $.Values.autoscaling.itemsPerReplica | quote }}
        ignoreNullValues: "false"
{{- end }}
{{- end }}
