# Kafka, Redis and workers on one machine. Ports are published on loopback only.
#
#   docker compose up --build --scale worker=3
#   SPEC_DIR=./my-specs SPEC=people.toml docker compose up
#   STATE=redis+cluster://node-1,node-2,node-3 docker compose --profile cluster up --build
name: stream-dq

x-stream-dq: &stream-dq
  build: .
  volumes:
    - ${SPEC_DIR:-./examples}:/spec:ro

x-settings: &settings
  STREAM_DQ_SPEC: /spec/${SPEC:-customers.toml}
  STREAM_DQ_BROKERS: kafka:19092
  STREAM_DQ_STATE: ${STATE:-redis://redis:6379/0}

x-node: &node
  profiles: [cluster]
  image: redis:7.4
  restart: unless-stopped
  command: >-
    redis-server --cluster-enabled yes --cluster-node-timeout 5000
    --appendonly yes --appendfsync always --maxmemory-policy noeviction
    --auto-aof-rewrite-percentage 400 --auto-aof-rewrite-min-size 1gb

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: OUTSIDE://:9092,INSIDE://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: OUTSIDE://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: OUTSIDE:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]
      interval: 10s
      timeout: 15s
      start_period: 60s

  redis:
    image: redis:7.4
    restart: unless-stopped
    command: >-
      redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction
      --auto-aof-rewrite-percentage 400 --auto-aof-rewrite-min-size 1gb
    ports:
      - 127.0.0.1:6379:6379
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      start_period: 60s

  node-1: {<<: *node, volumes: ["node-1:/data"]}
  node-2: {<<: *node, volumes: ["node-2:/data"]}
  node-3: {<<: *node, volumes: ["node-3:/data"]}
  node-4: {<<: *node, volumes: ["node-4:/data"]}
  node-5: {<<: *node, volumes: ["node-5:/data"]}
  node-6: {<<: *node, volumes: ["node-6:/data"]}

  # Makes three primaries with a replica each. At a later start it tells them their new addresses.
  cluster:
    profiles: [cluster]
    image: redis:7.4
    entrypoint: [sh, -ec]
    command:
      - |
        for n in 1 2 3 4 5 6; do
          until redis-cli -h node-$$n ping | grep -q PONG; do sleep 1; done
          nodes="$$nodes $$(getent ahostsv4 node-$$n | head -n 1 | cut -d ' ' -f 1)"
        done
        if redis-cli -h node-1 cluster info | grep -q cluster_slots_assigned:0; then
          redis-cli --cluster create $$(printf '%s:6379 ' $$nodes) --cluster-replicas 1 --cluster-yes
        else
          for one in $$nodes; do
            for other in $$nodes; do redis-cli -h $$one cluster meet $$other 6379; done
          done
        fi
    depends_on: [node-1, node-2, node-3, node-4, node-5, node-6]

  topics:
    <<: *stream-dq
    command: [topics, create]
    environment: *settings
    depends_on:
      kafka:
        condition: service_healthy

  worker:
    <<: *stream-dq
    command: [worker]
    restart: unless-stopped
    stop_grace_period: 45s
    deploy:
      replicas: 2
    environment:
      <<: *settings
      STREAM_DQ_METRICS_HOST: 0.0.0.0
      STREAM_DQ_METRICS_PORT: 9464
    ports:
      # Each worker gets a free port: `docker compose port --index 1 worker 9464` tells which.
      - 127.0.0.1::9464
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/ready')"]
      interval: 10s
      start_period: 30s
    depends_on:
      redis:
        condition: service_healthy
      cluster:
        condition: service_completed_successfully
        required: false
      topics:
        condition: service_completed_successfully

  serve:
    <<: *stream-dq
    # Unless STREAM_DQ_TOKENS is set, `docker compose logs serve` shows a link that signs in.
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    restart: unless-stopped
    environment:
      <<: *settings
      STREAM_DQ_TOKENS: ${STREAM_DQ_TOKENS:-}
      STREAM_DQ_INDEX_FILE: /home/stream-dq/search.index
    volumes:
      - search:/home/stream-dq
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
      interval: 10s
      start_period: 30s
    depends_on:
      worker:
        condition: service_healthy

volumes:
  kafka:
  redis:
  search:
  node-1:
  node-2:
  node-3:
  node-4:
  node-5:
  node-6:
