apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "ooc.name" . }}-config
  labels: {{- include "ooc.labels" . | nindent 4 }}
data:
  ooc.toml: {{ include "ooc.toml" .Values.config | quote }}
  {{- range $name, $content := .Values.files }}
  {{ quote $name }}: {{ quote $content }}
  {{- end }}
