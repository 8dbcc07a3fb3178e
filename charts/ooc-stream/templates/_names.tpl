{{/* The start of every name. A Service's must begin with a letter and have no dot, and a StatefulSet's pods cannot be
made if it has over 52 characters. */}}
{{- define "ooc.name" -}}
{{- if regexMatch "^[a-z][-a-z0-9]{0,42}$" .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
ooc-{{ .Release.Name | replace "." "-" | trunc 30 }}-{{ .Release.Name | sha256sum | trunc 8 }}
{{- end -}}
{{- end -}}

{{/* They are selectors too, which cannot change, so they hold no version. */}}
{{- define "ooc.labels" -}}
app.kubernetes.io/name: ooc-stream
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}
