global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  # A service's name resolves to all its replicas, so scaling needs no change here.
  - job_name: ooc-stream
    authorization:
      credentials_file: /metrics-token
    dns_sd_configs:
      - names: [s-proxy, abduct, act, predict, vote, auditor, recorder, serve]
        type: A
        port: 8080
        refresh_interval: 15s
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: service
