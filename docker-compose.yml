# echo "NEARKIN_API_KEYS=$(openssl rand -hex 24)" > .env
# docker compose up --build --wait
name: nearkin

x-nearkin: &nearkin
  build:
    context: .
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped
  # Any other NEARKIN_* setting goes in .env too.
  env_file:
    - path: .env
      required: false
  volumes:
    - blobs:/home/nearkin/blobs
  depends_on:
    redis:
      condition: service_healthy

x-store: &store
  NEARKIN_REDIS_URL: redis://redis:6379/0
  NEARKIN_STORAGE_URL: ${NEARKIN_STORAGE_URL:-file:///home/nearkin/blobs}

x-health: &health
  interval: 10s
  timeout: 10s
  retries: 3
  start_period: 5m # on another type of CPU, the kernels are compiled again

services:
  # Only the other containers can reach it: its port is not published.
  redis:
    image: redis:7.4-alpine
    restart: unless-stopped
    command: >-
      redis-server --bind 0.0.0.0 --port 6379 --protected-mode no --dir /data
      --save "" --appendonly yes --appendfsync always
      --maxmemory ${REDIS_MAXMEMORY:-2gb} --maxmemory-policy noeviction
    volumes:
      - data:/data
    healthcheck:
      <<: *health
      test: [CMD, redis-cli, -e, -h, 127.0.0.1, -p, "6379", ping]

  api:
    <<: *nearkin
    command: nearkin api --host 0.0.0.0 --port 8000
    environment:
      <<: *store
      NEARKIN_API_KEYS: ${NEARKIN_API_KEYS:?Set NEARKIN_API_KEYS to one or more keys, separated by commas}
      NEARKIN_READ_KEYS: "${NEARKIN_READ_KEYS:-}"
      NEARKIN_SITE_KEYS: "${NEARKIN_SITE_KEYS:-}"
      NEARKIN_CORS_ORIGINS: "${NEARKIN_CORS_ORIGINS:-}"
    ports:
      - ${API_ADDRESS:-127.0.0.1:8000}:8000
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - import http.client as http;
          api = http.HTTPConnection("127.0.0.1:8000");
          api.request("GET", "/readyz");
          assert api.getresponse().status == 200

  worker:
    <<: *nearkin
    command: nearkin worker
    # A worker stops once its jobs are done. This is the longest that one may run, NEARKIN_MAX_JOB_SECONDS.
    stop_grace_period: 6h
    environment:
      <<: *store
    deploy:
      replicas: ${WORKERS:-1}
    # Passes when this container reaches Redis and some worker has just reported there.
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - from nearkin.settings import Settings;
          from nearkin.store.upkeep import has_worker;
          from nearkin.store.connection import Store;
          assert has_worker(Store(Settings()))

volumes:
  blobs:
  data:
