# POSTGRES_PASSWORD=$(openssl rand -hex 16) docker compose -f deploy/compose.yaml up --build
# Keep that password: the database takes it only at its first start.
x-mcpdex: &mcpdex
  build: { context: .., dockerfile: deploy/Dockerfile }
  environment:
    MCPDEX_DATABASE_URL: postgres://mcpdex:${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}@postgres/mcpdex
    MCPDEX_PUBLIC_URL: ${MCPDEX_PUBLIC_URL:-http://127.0.0.1:8080}
  depends_on:
    postgres: { condition: service_healthy }
  restart: unless-stopped
  stop_grace_period: 30s

services:
  server:
    <<: *mcpdex
    command: [serve, --no-worker]
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["index:/data"]
  worker:
    <<: *mcpdex
    command: [worker]
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: mcpdex
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, mcpdex]
      interval: 2s
      retries: 30
    restart: unless-stopped
    volumes: ["database:/var/lib/postgresql/data"]

volumes:
  database:
  index:
