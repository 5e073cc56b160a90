# A demonstration: docker compose --file docker/compose.yaml up --build
name: streamborn

x-streamborn: &streamborn
  build: { context: .., dockerfile: docker/Dockerfile }
  depends_on:
    topics: { condition: service_completed_successfully }

services:
  kafka:
    image: &kafka apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --list
      interval: 10s
      start_period: 60s

  topics:
    image: *kafka
    depends_on:
      kafka: { condition: service_healthy }
    entrypoint: [sh, -ec]
    command:
      - |
        for topic in tickets predictions dead-letters; do
          /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 \
            --create --if-not-exists --partitions 4 --topic $$topic
        done

  daemon:
    <<: *streamborn
    environment:
      KAFKA_SERVERS: kafka:9092
      STATE_FOLDER: /state
      METRICS_HOST: 0.0.0.0
      METRICS_PORT: 9464
      STREAMBORN_LOG_FORMAT: json
    volumes: ["../examples/kafka.toml:/etc/streamborn/job.toml:ro", "state:/state", "cache:/cache"]
    ports: ["127.0.0.1:9464:9464"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:9464/healthz')"]

  feeder:
    <<: *streamborn
    entrypoint: [python, /examples/feed_topic.py, "kafka:9092", tickets, --rate=2]
    volumes: ["../examples:/examples:ro"]

volumes:
  cache:
  kafka:
  state:
