# decklog as separate containers. See docs/running.md.
#
#   docker compose up -d --wait
#   (umask 077; docker compose exec -T gateway decklog kubeconfig > ~/decklog.kubeconfig)

name: decklog

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-environment: &environment
  DECKLOG_DATABASE_URL_FILE: /var/lib/passwords/database.url
  DECKLOG_NATS_URL_FILE: /var/lib/passwords/nats.url
  DECKLOG_LISTEN: ":8443"
  DECKLOG_TLS_SAN: gateway
  DECKLOG_HEALTH_LISTEN: "127.0.0.1:8080"
  DECKLOG_LOG_FORMAT: ${DECKLOG_LOG_FORMAT:-text}
  DECKLOG_LOG_LEVEL: ${DECKLOG_LOG_LEVEL:-info}
  # The address in the kubeconfig that `decklog kubeconfig` prints.
  DECKLOG_SERVER: "https://127.0.0.1:${DECKLOG_PORT:-8443}"

x-decklog: &decklog
  <<: *confined
  # Built once, by the passwords service.
  image: decklog:local
  pull_policy: never
  environment: *environment

x-checks: &checks
  interval: 2s
  timeout: 6s
  retries: 5
  start_period: 2m

x-service: &service
  <<: *decklog
  restart: unless-stopped
  stop_grace_period: 30s
  volumes:
    - keys:/var/lib/decklog:ro
    - passwords:/var/lib/passwords:ro
  depends_on:
    init: {condition: service_completed_successfully}
    nats: {condition: service_healthy}
  healthcheck:
    <<: *checks
    test: [CMD, decklog, probe, "http://127.0.0.1:8080/readyz"]

x-server: &server
  <<: *confined
  restart: unless-stopped
  # The group that may read the passwords.
  group_add: ["65532"]
  depends_on:
    passwords: {condition: service_completed_successfully}

services:
  passwords:
    <<: *confined
    image: decklog:local
    pull_policy: build
    build:
      context: .
      dockerfile: deploy/Dockerfile
      args:
        GO_IMAGE: ${GO_IMAGE:-golang:1.26-alpine}
        RUNTIME_IMAGE: ${RUNTIME_IMAGE:-alpine:3.22}
    entrypoint: [generate-passwords]
    network_mode: none
    volumes:
      - passwords:/var/lib/passwords

  postgres:
    <<: *server
    image: ${POSTGRES_IMAGE:-postgres:17-alpine}
    user: postgres
    command: [postgres, -c, config_file=/etc/postgresql.conf]
    environment:
      POSTGRES_USER: decklog
      POSTGRES_DB: decklog
      POSTGRES_PASSWORD_FILE: /var/lib/passwords/postgres.password
      POSTGRES_INITDB_ARGS: --data-checksums --encoding=UTF8 --locale=C
      PGDATA: /var/lib/postgresql/data
    stop_grace_period: 1m
    # The image has its own directory for the socket.
    read_only: false
    volumes:
      - postgres:/var/lib/postgresql/data
      - passwords:/var/lib/passwords:ro
      - ./deploy/postgresql.conf:/etc/postgresql.conf:ro
    healthcheck:
      <<: *checks
      # Over TCP, because the server that the image runs while it sets up listens only on a socket.
      test: [CMD, pg_isready, --quiet, --host=127.0.0.1, --username=decklog]

  nats:
    <<: *server
    image: ${NATS_IMAGE:-nats:2.15-alpine}
    user: "65534:65534"
    command: [nats-server, --config, /etc/nats/decklog.conf]
    # For the feed, which is filled again from the log after a restart.
    tmpfs: [/tmp]
    volumes:
      - passwords:/etc/nats/passwords:ro
      - ./deploy/nats.conf:/etc/nats/decklog.conf:ro
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]

  init:
    <<: *decklog
    command: [init]
    volumes:
      - keys:/var/lib/decklog
      - passwords:/var/lib/passwords:ro
    depends_on:
      postgres: {condition: service_healthy}

  gateway:
    <<: *service
    command: [gateway, --agent-dir=/var/lib/agent, "--agent-server=https://gateway:8443"]
    networks: [default, agent, builder]
    volumes:
      - keys:/var/lib/decklog:ro
      - passwords:/var/lib/passwords:ro
      - agent:/var/lib/agent
    healthcheck:
      <<: *checks
      test: [CMD-SHELL, "test -s /var/lib/agent/gateway.kubeconfig && decklog probe http://127.0.0.1:8080/readyz"]
    ports: ["127.0.0.1:${DECKLOG_PORT:-8443}:8443"]

  handler:
    <<: *service
    command: [handler]

  projector:
    <<: *service
    command: [projector]

  controller:
    <<: *service
    command: [controller]

  # It handles what users wrote, so it gets no key, no password, and no way to Postgres or NATS.
  agent:
    <<: *service
    command: [agent]
    environment:
      DECKLOG_GATEWAY_KUBECONFIG: /var/lib/agent/gateway.kubeconfig
      DECKLOG_CLUSTER_KUBECONFIG: /var/lib/agent/in-cluster.kubeconfig
      DECKLOG_CACHE_DIR: /var/cache/agent
      DECKLOG_HEALTH_LISTEN: "127.0.0.1:8080"
      DECKLOG_LOG_FORMAT: ${DECKLOG_LOG_FORMAT:-text}
      DECKLOG_LOG_LEVEL: ${DECKLOG_LOG_LEVEL:-info}
    networks: [agent]
    tmpfs: [/tmp]
    volumes:
      - agent:/var/lib/agent:ro
      - agent-cache:/var/cache/agent
    depends_on:
      gateway: {condition: service_healthy}

  # docker compose --profile feed up -d
  feed:
    <<: *service
    command: [feed]
    profiles: [feed]

  # The builder is given its token and the gateway's authority, and nothing else of the keys.
  builder-token:
    <<: *decklog
    profiles: [builder]
    entrypoint: [sh, -ec]
    command:
      - |
        cd /var/lib/builder
        decklog builder token > token.new
        mv token.new token
        cp /var/lib/decklog/ca.crt .
    network_mode: service:gateway
    volumes:
      - keys:/var/lib/decklog:ro
      - builder:/var/lib/builder
    depends_on:
      gateway: {condition: service_healthy}

  # It runs users' code on the engine whose socket it is given. See docs/builder.md.
  #   ENGINE_GID=$(stat -c %g /var/run/docker.sock) docker compose --profile builder up -d
  builder:
    <<: *service
    profiles: [builder]
    command: [builder]
    environment:
      DECKLOG_SERVER: https://gateway:8443
      DECKLOG_TOKEN_FILE: /var/lib/builder/token
      DECKLOG_CA_FILE: /var/lib/builder/ca.crt
      DECKLOG_ENGINE: unix:///run/engine.sock
      DECKLOG_CACHE_DIR: /var/cache/builder
      DECKLOG_INSECURE_REGISTRY: ${DECKLOG_INSECURE_REGISTRY:-}
      DECKLOG_HEALTH_LISTEN: "127.0.0.1:8080"
      DECKLOG_LOG_FORMAT: ${DECKLOG_LOG_FORMAT:-text}
      DECKLOG_LOG_LEVEL: ${DECKLOG_LOG_LEVEL:-info}
    group_add: ["${ENGINE_GID:-65532}"]
    networks: [builder]
    tmpfs: [/tmp]
    volumes:
      - builder:/var/lib/builder:ro
      - builder-cache:/var/cache/builder
      - ${ENGINE_SOCKET:-/var/run/docker.sock}:/run/engine.sock
    depends_on:
      builder-token: {condition: service_completed_successfully}

networks:
  agent:
  builder:

volumes:
  # The log. Back it up together with seal.key, which is in keys. After restoring it, and before the services start:
  #   docker compose run --rm init recover --in-place
  postgres:
  keys:
  passwords:
  agent:
  agent-cache:
  builder:
  builder-cache:
