# `docker compose up`, then publish to amqp://provtrace:provtrace@localhost and ask http://localhost/graphql.
# Ports are published on loopback only, which is why the API asks for no token.
name: provtrace

x-provtrace: &provtrace
  build: .
  hostname: provtrace # one host, so that the two can share an SQLite store
  restart: unless-stopped
  volumes:
    - config:/etc/provtrace:ro
    - data:/data
  depends_on:
    config: { condition: service_healthy }
    rabbitmq: { condition: service_healthy }
    dgraph-alpha: { condition: service_healthy }

x-settings: &settings
  PROVTRACE_CONFIG: /etc/provtrace/config.yaml
  PROVTRACE_STORE: ${PROVTRACE_STACK_STORE:-dgraph://dgraph-alpha:9080}
  PROVTRACE_BROKER: amqp://provtrace@rabbitmq:5672
  PROVTRACE_BROKER_PASSWORD: ${RABBITMQ_PASSWORD:-provtrace}
  PROVTRACE_BROKER_MANAGEMENT: http://rabbitmq:15672

x-patience: &patience
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 60s

services:
  collector:
    <<: *provtrace
    command: [collect]
    environment: *settings
    healthcheck:
      <<: *patience
      test: [CMD, provtrace, status, --check]

  api:
    <<: *provtrace
    command: [api, --allow-anonymous]
    environment:
      <<: *settings
      PROVTRACE_HOST: 0.0.0.0
      PROVTRACE_PORT: 8000
      PROVTRACE_TOKEN: ${PROVTRACE_TOKEN:-}
    ports:
      - 127.0.0.1:${PROVTRACE_HTTP_PORT:-80}:8000
    healthcheck:
      <<: *patience
      test: python -c 'import httpx; httpx.get("http://localhost:8000/ready", trust_env=False).raise_for_status()'

  # The config file may be private to its owner. Only this container is root, to copy it for the two above.
  config:
    build: .
    restart: unless-stopped
    user: root
    network_mode: none
    read_only: true
    entrypoint: [sh, /usr/local/bin/relay-config, /original.yaml, /etc/provtrace/config.yaml]
    volumes:
      - config:/etc/provtrace
      - type: bind
        source: ${PROVTRACE_CONFIG:-config.yaml}
        target: /original.yaml
        read_only: true
        bind: { create_host_path: false }
    healthcheck:
      <<: *patience
      test: [CMD, cmp, /original.yaml, /etc/provtrace/config.yaml]

  rabbitmq:
    image: rabbitmq:4.2.5-management
    hostname: rabbitmq # its data folder is named after the host
    restart: unless-stopped
    environment:
      RABBITMQ_DEFAULT_USER: provtrace
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:-provtrace}
      RABBITMQ_ENABLED_PLUGINS: rabbitmq_management,rabbitmq_event_exchange # for patterns of scenarios
      RABBITMQ_ENABLED_PLUGINS_FILE: /var/lib/rabbitmq/enabled_plugins # where it can write that list
    ports:
      - 127.0.0.1:${PROVTRACE_AMQP_PORT:-5672}:5672
    volumes:
      - rabbitmq:/var/lib/rabbitmq
    healthcheck:
      <<: *patience
      # As root, an early check would create an Erlang cookie that the server cannot read.
      test: [CMD, gosu, rabbitmq, rabbitmq-diagnostics, --quiet, check_port_connectivity]

  dgraph-zero:
    image: dgraph/dgraph:v25.4.0
    restart: unless-stopped
    command: dgraph zero --my dgraph-zero:5080 --telemetry reports=false --survive filesystem
    volumes:
      - dgraph-zero:/dgraph
    healthcheck:
      <<: *patience
      test: [CMD, curl, --fail, --silent, "http://localhost:6080/health"]

  dgraph-alpha:
    image: dgraph/dgraph:v25.4.0
    restart: unless-stopped
    # The whitelist lets the other containers set the schema. Dgraph has no published port.
    command: >-
      dgraph alpha --my dgraph-alpha:7080 --zero dgraph-zero:5080 --telemetry reports=false
      --survive filesystem --security whitelist=10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
    volumes:
      - dgraph-alpha:/dgraph
    depends_on:
      dgraph-zero: { condition: service_healthy }
    healthcheck:
      <<: *patience
      test: [CMD, curl, --fail, --silent, "http://localhost:8080/health"]

  # PROVTRACE_STACK_STORE=neo4j://neo4j:provtrace@neo4j docker compose --profile neo4j up
  neo4j:
    profiles: [neo4j]
    image: neo4j:5.26.30
    restart: unless-stopped
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:-provtrace}
      NEO4J_dbms_usage__report_enabled: "false"
    ports:
      - 127.0.0.1:7474:7474
      - 127.0.0.1:7687:7687
    volumes:
      - neo4j:/data
    healthcheck:
      <<: *patience
      test: [CMD, wget, --quiet, --spider, "http://localhost:7474"]

volumes:
  config:
  data:
  neo4j:
  rabbitmq:
  dgraph-zero:
  dgraph-alpha:
