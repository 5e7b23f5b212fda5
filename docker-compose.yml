# The service, two workers, PostgreSQL and MemberDesk. See docs/operating.md.
x-node: &node
  build: .
  environment:
    COREBANK_DATABASE_URL: postgresql://corebank:${POSTGRES_PASSWORD:?choose a password of letters and digits}@postgres/corebank
    COREBANK_SECRET_USERNAME: teller1
    COREBANK_SECRET_PASSWORD: demo-pass-1
  volumes:
    - home:/data
  # MemberDesk listens on loopback only, so the nodes share its network.
  network_mode: service:memberdesk
  shm_size: 512mb
  stop_grace_period: 60s
  restart: unless-stopped
  depends_on:
    postgres:
      condition: service_healthy
    memberdesk:
      condition: service_started

services:
  service:
    <<: *node
    command: corebank serve --host 0.0.0.0 --no-worker --base-url http://127.0.0.1:8811
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8800/v1/health')"]
      interval: 10s
      start_period: 30s

  worker-1:
    <<: *node
    command: corebank worker

  worker-2:
    <<: *node
    command: corebank worker

  memberdesk:
    build: .
    command: python -m mockapp
    ports:
      - 127.0.0.1:8800:8800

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

volumes:
  home:
  database:
