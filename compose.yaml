# The servers for a Keepwell that outgrows one machine. See docs/deployment.md.
# This file has been checked for syntax only, and has not been run.
services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: keepwell
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped
  chroma:
    image: chromadb/chroma:1.5.9
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["chroma:/data"]
    restart: unless-stopped
  redis:
    image: redis:7
    command: ["redis-server", "--appendonly", "yes"]
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    restart: unless-stopped

volumes:
  postgres:
  chroma:
  redis:
