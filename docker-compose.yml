# A stack for development: PostgreSQL, Kafka and the relay. See docs/guides/deploying.md.
name: onceward

x-outbox: &outbox
  build: .
  init: true # as PID 1, a process that is still starting would ignore SIGTERM
  environment:
    OUTBOX_DATABASE_URL: postgresql://app@postgres/app
    PGPASSWORD: &password ${POSTGRES_PASSWORD:-development}
  volumes:
    - ./docker/outbox.toml:/app/outbox.toml:ro

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: app
      POSTGRES_DB: app
      POSTGRES_PASSWORD: *password
    ports:
      - 127.0.0.1:5432:5432
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: the temporary server of the first start listens on its socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=app]
      interval: 2s
      retries: 30
    restart: unless-stopped

  kafka:
    image: apache/kafka:4.1.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_LISTENERS: CONTAINERS://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      # The internal topics ask for three brokers by default.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports:
      - 127.0.0.1:9092:9092
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server=kafka:19092, --list]
      interval: 10s
      timeout: 20s
      retries: 12
    restart: unless-stopped

  topics:
    image: apache/kafka:4.1.1
    command: >
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092
      --create --if-not-exists --topic events --partitions 3
    depends_on:
      kafka: { condition: service_healthy }

  migrate:
    <<: *outbox
    command: [migrate]
    depends_on:
      postgres: { condition: service_healthy }

  relay:
    <<: *outbox
    depends_on:
      migrate: { condition: service_completed_successfully }
      topics: { condition: service_completed_successfully }
    # Above the longest timeout (10s) plus the lease (15s), so that a stop puts nothing in doubt.
    stop_grace_period: 40s
    restart: unless-stopped

volumes:
  postgres:
  kafka:
