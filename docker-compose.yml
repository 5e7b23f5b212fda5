# The service, its workers and PostgreSQL, for the application in site/application.yaml. See docs/docker.md.
x-node: &node
  build: .
  environment:
    COREBANK_DATABASE_URL: postgresql://corebank:${POSTGRES_PASSWORD:?choose a password of letters and digits}@postgres/corebank
    COREBANK_LOG_FORMAT: ${COREBANK_LOG_FORMAT:-json}
  env_file:
    - {path: site/corebank.env, required: false}
  configs:
    - {source: application, target: /data/deployments/application.yaml}
  volumes:
    - home:/data
    # The whole folder, since a container would go on seeing a single file that has been replaced.
    - ./site/secrets:/run/site-secrets:ro
  shm_size: 512mb
  stop_grace_period: 60s
  restart: unless-stopped
  logging:
    driver: local
  depends_on:
    postgres:
      condition: service_healthy

services:
  service:
    <<: *node
    command: corebank serve --host 0.0.0.0 --no-worker --deployment application
    ports:
      - 127.0.0.1:${COREBANK_PORT:-8800}:8800
    healthcheck:
      test: [CMD, python, -c, "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8800); c.request('GET', '/v1/health'); exit(c.getresponse().status != 200)"]
      interval: 10s
      start_period: 60s

  worker:
    <<: *node
    # The service reaches a worker's live view at the container's own address.
    command: [sh, -c, 'COREBANK_WORKER_HOST=$$(hostname) exec corebank worker']
    deploy:
      replicas: ${COREBANK_WORKERS:-2}

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: corebank
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password of letters and digits}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, corebank]
      interval: 2s
      retries: 30
    restart: unless-stopped
    logging:
      driver: local

configs:
  application:
    file: site/application.yaml

volumes:
  home:
  database:
