# Once:  docker compose run --rm picket init --no-save
# Then:  docker compose up --detach
name: picket
services:
  picket:
    build: {context: .., dockerfile: deploy/Dockerfile}
    # Plain HTTP, published on loopback only. For other machines, give --tls-cert and --tls-key instead.
    command: [serve, --no-save, --log-format, json, --listen, "0.0.0.0:7411", --insecure-http]
    ports: ["127.0.0.1:7411:7411"]
    volumes: ["data:/data", "witness:/witness"]
    cap_drop: [ALL]
    restart: unless-stopped
    stop_grace_period: 30s
volumes:
  data:
  # Never restore this volume: it is what exposes a restored data volume.
  witness:
