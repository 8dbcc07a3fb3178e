{{/* Helm's own toToml writes 40 as 40.0, which a model's server may refuse in extra_body. JSON spells each single value
as TOML does. */}}
{{- define "ooc.toml" -}}
{{- range $key, $value := . }}
{{- if not (kindIs "invalid" $value) }}
{{ toJson $key }} = {{ include "ooc.inline" $value }}
{{- end }}
{{- end }}
{{ end -}}

{{- define "ooc.inline" -}}
{{- $parts := list -}}
{{- if kindIs "map" . -}}
  {{- range $key, $value := . -}}
    {{- if not (kindIs "invalid" $value) -}}
      {{- $parts = append $parts (printf "%s = %s" (toJson $key) (include "ooc.inline" $value)) -}}
    {{- end -}}
  {{- end -}}
  { {{ join ", " $parts }} }
{{- else if kindIs "slice" . -}}
  {{- range . -}}
    {{- $parts = append $parts (include "ooc.inline" .) -}}
  {{- end -}}
  [{{ join ", " $parts }}]
{{- else -}}
  {{ toJson . }}
{{- end -}}
{{- end -}}
