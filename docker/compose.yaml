# One host: a container for each stage, the auditor, the record, and what they need. See README.md in this folder.
name: ooc-stream

x-environment: &environment
  OOC_CONFIG: /etc/ooc-stream/ooc.toml
  OOC_KAFKA__BOOTSTRAP_SERVERS: kafka:19092
  OOC_BUDGET__REDIS_URL: redis://valkey:6379
  # Within the compose network, for Prometheus. Only `ports` opens anything to the host.
  OOC_WORKER__HOST: 0.0.0.0
  OOC_WORKER__PORT: "8080"
  # From your shell or .env, if they are not in config/ooc.toml.
  OOC_MODEL__NAME: ${OOC_MODEL__NAME:-}
  OOC_MODEL__BASE_URL: ${OOC_MODEL__BASE_URL:-}
  # Every container reads the whole configuration, in which webhook_urls needs its secret.
  OOC_AUDIT__WEBHOOK_SECRET: ${OOC_AUDIT__WEBHOOK_SECRET:-}
  # A name without a value is passed on only if it is set.
  OOC_WORKER__METRICS_TOKEN:
  HTTPS_PROXY:
  NO_PROXY:
  OMP_NUM_THREADS:
  OOC_WORKER__TRACING:
  OTEL_SDK_DISABLED:
  OTEL_SERVICE_NAME:
  OTEL_RESOURCE_ATTRIBUTES:
  OTEL_PROPAGATORS:
  OTEL_TRACES_EXPORTER:
  OTEL_TRACES_SAMPLER:
  OTEL_TRACES_SAMPLER_ARG:
  OTEL_EXPORTER_OTLP_ENDPOINT:
  OTEL_EXPORTER_OTLP_PROTOCOL:
  OTEL_EXPORTER_OTLP_HEADERS:
  OTEL_EXPORTER_OTLP_TIMEOUT:
  OTEL_EXPORTER_OTLP_COMPRESSION:
  OTEL_EXPORTER_OTLP_CERTIFICATE:
  OTEL_EXPORTER_OTLP_INSECURE:
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT:
  OTEL_EXPORTER_OTLP_TRACES_PROTOCOL:
  OTEL_EXPORTER_OTLP_TRACES_HEADERS:
  OTEL_EXPORTER_OTLP_TRACES_TIMEOUT:
  OTEL_EXPORTER_OTLP_TRACES_COMPRESSION:
  OTEL_EXPORTER_OTLP_TRACES_CERTIFICATE:
  OTEL_EXPORTER_OTLP_TRACES_INSECURE:

# For the containers that call a model.
x-model: &model
  environment: &model-environment
    <<: *environment
    OPENAI_API_KEY: ${OPENAI_API_KEY:-}
    # For another provider, set OOC_MODEL__API_KEY_ENV to its key's name.
    OOC_MODEL__API_KEY_ENV:
    AZURE_OPENAI_API_KEY:
    ANTHROPIC_API_KEY:
    GEMINI_API_KEY:
    OPENROUTER_API_KEY:
    # For a stage on a server of its own.
    S_PROXY_API_KEY:
    ABDUCT_API_KEY:
    ACT_API_KEY:
    PREDICT_API_KEY:
    HF_TOKEN:
    HF_HUB_OFFLINE:
    HF_ENDPOINT:
    HF_HOME: /var/lib/ooc-stream/huggingface
  # For a key whose name is not listed above.
  env_file: [{ path: models.env, required: false }]
  # The image's home folder, so that its user owns the volume. Downloaded models outlast the container there.
  volumes: [./config:/etc/ooc-stream:ro, models:/var/lib/ooc-stream]

x-service: &service
  restart: unless-stopped
  security_opt: [no-new-privileges:true]
  logging:
    driver: local

x-ours: &ours
  <<: *service
  image: localhost/ooc-stream
  pull_policy: never
  environment: *environment
  volumes: [./config:/etc/ooc-stream:ro]
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  init: true

x-worker: &worker
  <<: *ours
  # Longer than worker.drain_timeout, with time left to commit.
  stop_grace_period: 60s
  depends_on:
    topics: { condition: service_completed_successfully }
    valkey: { condition: service_healthy }
  healthcheck:
    test: [CMD, python3, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8080/healthz')"]
    interval: 15s
    timeout: 5s
    start_period: 30s

x-model-worker: &model-worker
  <<: [*model, *worker]

services:
  # It also runs the other commands, such as `check`.
  topics:
    <<: [*model, *ours]
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args: { EXTRAS: "${EXTRAS:-[onnx,postgres,tracing]}" }
    command: [topics, create]
    restart: "no"
    depends_on:
      kafka: { condition: service_healthy }

  s-proxy:
    <<: *model-worker
    command: [worker, s-proxy]

  abduct:
    <<: *model-worker
    command: [worker, abduct]

  act:
    <<: *model-worker
    command: [worker, act]

  predict:
    <<: *model-worker
    command: [worker, predict]

  vote:
    <<: *worker
    command: [worker, vote]
    # A disk for each replica's copy of the ledger, which makes a restart quick.
    volumes: [./config:/etc/ooc-stream:ro, /var/tmp]

  auditor:
    <<: *worker
    command: [worker, auditor]
    environment:
      <<: *environment
      OOC_AUDIT__STORE: /var/lib/ooc-stream
      OOC_AUDIT__ALERTMANAGER_URLS: http://alertmanager:9093
      OOC_AUDIT__WEBHOOK_URLS:
      OOC_AUDIT__SLACK_URLS:
      OOC_CONSOLE__URL: &console-url ${OOC_CONSOLE__URL:-http://127.0.0.1:8400}
    volumes: [./config:/etc/ooc-stream:ro, auditor:/var/lib/ooc-stream]

  recorder:
    <<: *worker
    command: [worker, recorder]
    environment: &record
      <<: *environment
      # SQLite in this folder, unless the URL names a PostgreSQL.
      OOC_RECORD__FOLDER: /var/lib/ooc-stream
      OOC_RECORD__URL:
    volumes: &record-volumes [./config:/etc/ooc-stream:ro, record:/var/lib/ooc-stream]

  # Other containers can reach it, so it needs tokens, and starts only with `--profile console`.
  console:
    <<: *worker
    profiles: [console]
    command: [console]
    environment:
      <<: *record
      OOC_CONSOLE__HOST: 0.0.0.0
      OOC_CONSOLE__PORT: "8080"
      OOC_CONSOLE__URL: *console-url
      OOC_CONSOLE__TOKENS:
    # For tokens by name, such as OOC_CONSOLE__TOKENS__ANA.
    env_file: [{ path: console.env, required: false }]
    volumes: *record-volumes
    ports: [127.0.0.1:8400:8080]

  # The moderation API. It needs keys for the same reason, and starts only with `--profile serve`.
  serve:
    <<: *model-worker
    profiles: [serve]
    command: [serve]
    environment:
      <<: *model-environment
      OOC_SERVE__HOST: 0.0.0.0
      OOC_SERVE__PORT: "8000"
      OOC_SERVE__METRICS_PORT: "8080"
      OOC_SERVE__API_KEYS:
      OOC_SERVE__VOTE: "false"
      # It reads the record, and keeps its journal beside it.
      OOC_RECORD__FOLDER: /var/lib/ooc-stream
      OOC_RECORD__URL:
    volumes: *record-volumes
    ports: [127.0.0.1:8000:8000]

  kafka:
    <<: *service
    image: docker.io/apache/kafka:4.3.2
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://127.0.0.1:19093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:19093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: [kafka:/var/lib/kafka/data]
    ports: [127.0.0.1:9092:9092]
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --list, --bootstrap-server, "127.0.0.1:19092"]
      interval: 30s
      timeout: 30s
      start_period: 60s

  # It holds only the pace of calls, which needs no disk.
  valkey:
    <<: *service
    image: docker.io/valkey/valkey:8.1-alpine
    command: [valkey-server, --save, ""]
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 5s

  prometheus:
    <<: *service
    image: docker.io/prom/prometheus:v3.5.0
    volumes: [./prometheus:/etc/prometheus:ro, prometheus:/prometheus]
    configs: [metrics-token]
    ports: [127.0.0.1:9090:9090]

  alertmanager:
    <<: *service
    image: docker.io/prom/alertmanager:v0.28.1
    volumes: [./alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro, alertmanager:/alertmanager]
    ports: [127.0.0.1:9093:9093]

configs:
  # A worker that has no token ignores the one that it is sent.
  metrics-token:
    content: ${OOC_WORKER__METRICS_TOKEN:-none}

volumes:
  alertmanager:
  auditor:
  kafka:
  models:
  prometheus:
  record:
