{{/* Names all that is wrong with the values at once, before anything is made. */}}
{{- define "ooc.check" -}}
{{- $faults := list -}}
{{- with .Values -}}
  {{- if not .image.repository -}}
    {{- $faults = append $faults "Set image.repository to where you pushed the image that docker/Dockerfile builds." -}}
  {{- end -}}
  {{- if not (dig "kafka" "bootstrap_servers" "" .config) -}}
    {{- $faults = append $faults "Set config.kafka.bootstrap_servers to your brokers, such as kafka:9092." -}}
  {{- end -}}
  {{- if not .secrets.shared -}}
    {{- $faults = append $faults "Set secrets.shared to the name of a Secret whose key OOC_RECORD__URL leads to your PostgreSQL." -}}
  {{- end -}}
  {{- if and .workloads.console.enabled (not .secrets.console) (not (dig "console" "proxy_header" "" .config)) -}}
    {{- $faults = append $faults "Set secrets.console to the name of a Secret with a key OOC_CONSOLE__TOKENS__NAME for each moderator, or set workloads.console.enabled to false." -}}
  {{- end -}}
  {{- if and .workloads.serve.enabled (not .secrets.serve) -}}
    {{- $faults = append $faults "Set secrets.serve to the name of a Secret with the key OOC_SERVE__API_KEYS." -}}
  {{- end -}}
  {{- if gt (int (dig "replicas" .defaults.replicas .workloads.main)) 1 -}}
    {{- $faults = append $faults "Keep workloads.main.replicas at 1, since two auditors would each send every alert. To scale the stages, set split to true." -}}
  {{- end -}}
  {{- if and .autoscaling.enabled (not (and .split .monitoring.enabled .autoscaling.prometheus)) -}}
    {{- $faults = append $faults "For autoscaling, set split and monitoring.enabled to true, and autoscaling.prometheus to your Prometheus's address." -}}
  {{- end -}}
  {{- $secrets := dict
    "kafka" (list "sasl_password" "ssl_key_password")
    "budget" (list "redis_url")
    "worker" (list "metrics_token")
    "serve" (list "api_keys")
    "audit" (list "alertmanager_urls" "webhook_urls" "webhook_secret" "slack_urls")
    "record" (list "url" "webhook_urls" "webhook_secret")
    "console" (list "tokens") -}}
  {{- range $table, $keys := $secrets -}}
    {{- range $key := $keys -}}
      {{- if dig $table $key "" $.Values.config -}}
        {{- $faults = append $faults (printf "Move config.%s.%s to a Secret, as OOC_%s__%s, since a ConfigMap keeps nothing secret." $table $key (upper $table) (upper $key)) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- if $faults -}}
  {{- fail (printf "\n\n%s" (join "\n" $faults)) -}}
{{- end -}}
{{- end -}}
