# Puts MemberDesk in place of your application:
#   docker compose -f docker-compose.yml -f docker-compose.demo.yml up --build --detach
name: corebank-demo # with volumes of its own

x-demo: &demo
  environment:
    COREBANK_SECRET_USERNAME: teller1
    COREBANK_SECRET_PASSWORD: demo-pass-1
  depends_on:
    memberdesk:
      condition: service_started

services:
  service:
    <<: *demo
    env_file: !reset []
    volumes: !override ["home:/data"]

  worker:
    <<: *demo
    env_file: !reset []
    volumes: !override ["home:/data"]

  memberdesk:
    build: .
    command: [sh, -c, "cp -n /demo/*.yaml /data/capabilities/; exec python -m mockapp --host 0.0.0.0"]
    volumes:
      - home:/data
      - ./capabilities:/demo:ro

configs:
  application:
    file: deploy/memberdesk.yaml
