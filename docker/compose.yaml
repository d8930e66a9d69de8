# Neo4j, Redis and hopvec's workers. docs/docker.md explains the variables.
name: hopvec

x-worker: &worker
  environment:
    NEO4J_URI: bolt://neo4j:7687
    NEO4J_PASSWORD: ${NEO4J_PASSWORD:?Set it in docker/.env. There is no default.}
    HOPVEC_REDIS_URL: redis://:${REDIS_PASSWORD:?Set it in docker/.env. There is no default.}@redis:6379/0
  depends_on:
    neo4j: {condition: service_healthy}
    redis: {condition: service_healthy}
  init: true
  restart: unless-stopped
  stop_grace_period: 2m  # a worker finishes its running tasks before it exits
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-build: &build
  context: ..
  dockerfile: docker/Dockerfile
  args:
    EXTRAS: ${HOPVEC_EXTRAS:-}

services:
  neo4j:
    image: neo4j:5.26
    # The image turns every other NEO4J_ variable into a setting, so it must not get hopvec's.
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?Set it in docker/.env. There is no default.}
      NEO4J_PLUGINS: '["apoc"]'
      NEO4J_apoc_trigger_enabled: "true"
      NEO4J_apoc_trigger_refresh: "1000"
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_server_memory_pagecache_size: ${PAGE_CACHE:-1g}
    ports:
      - 127.0.0.1:${BOLT_PORT:-7687}:7687
      - 127.0.0.1:${HTTP_PORT:-7474}:7474
    volumes:
      - neo4j:/data
    healthcheck:
      test: NEO4J_USERNAME=neo4j NEO4J_PASSWORD="$${NEO4J_AUTH#*/}" cypher-shell "RETURN 1"
      interval: 15s
      timeout: 20s
      start_period: 2m
    restart: unless-stopped
    stop_grace_period: 2m

  redis:
    image: redis:8-alpine
    user: redis
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?Set it in docker/.env. There is no default.}
    # The configuration comes through stdin, because every user of the host can read a command line.
    command:
      - sh
      - -c
      - |
        exec redis-server - <<END
        requirepass "$$REDISCLI_AUTH"
        maxmemory-policy noeviction
        save ""
        END
    ports:
      - 127.0.0.1:${REDIS_PORT:-6379}:6379
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 10s
      timeout: 5s
    restart: unless-stopped
    cap_drop: [ALL]

  worker:
    <<: *worker
    build: {<<: *build, target: cpu}
    command: [worker, --json, --device=cpu, --metrics-host=0.0.0.0, --metrics-port=9400]
    deploy:
      replicas: ${WORKERS:-1}

  worker-gpu:
    <<: *worker
    profiles: [gpu]
    build: {<<: *build, target: cuda}
    command: [worker, --json, --device=cuda, --metrics-host=0.0.0.0, --metrics-port=9400]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}

volumes:
  neo4j:
