{{- if .Values.monitoring.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  # Its series get the label job="NAMESPACE/NAME", by which the dashboard and KEDA find them.
  name: {{ include "ooc.name" . }}
  labels: {{ merge (include "ooc.labels" . | fromYaml) .Values.monitoring.labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "ooc.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
      authorization:
        credentials: { name: {{ quote .Values.secrets.shared }}, key: OOC_WORKER__METRICS_TOKEN }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "ooc.name" . }}-dashboard
  labels:
    {{- include "ooc.labels" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  ooc-stream.json: {{ .Files.Get "dashboard.json" | toJson }}
{{- end }}
