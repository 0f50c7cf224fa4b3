# A primary and a replica, with three Sentinels that promote the replica if the primary fails:
#
#     KEYBELL_PASSWORD=lettersAndDigits docker compose --file deploy/compose.yaml up --detach
#
# An application joins the network and asks sentinel-1, -2 or -3 on port 26379 for the primary named "keybell".
# The addresses are fixed because Sentinel remembers servers by address, and a stopped container has no name.
name: keybell

x-common: &common
  build: ..
  restart: unless-stopped
  environment:
    KEYBELL_PASSWORD: ${KEYBELL_PASSWORD:?choose a password}

# Sentinel rewrites each configuration file at a failover, so they live in the volumes and are written only once.
x-sentinel: &sentinel
  <<: *common
  command:
    - sh
    - -c
    - |
      [ -f sentinel.conf ] || cat >sentinel.conf <<END
      requirepass "$$KEYBELL_PASSWORD"
      sentinel monitor keybell 172.30.63.11 6379 2
      sentinel auth-pass keybell "$$KEYBELL_PASSWORD"
      sentinel down-after-milliseconds keybell 5000
      END
      exec redis-sentinel sentinel.conf

services:
  server-1:
    <<: *common
    command:
      - sh
      - -c
      - |
        [ -f redis.conf ] || echo "masterauth \"$$KEYBELL_PASSWORD\"" >redis.conf
        exec keybell redis.conf --notify-keyspace-events Ex
    stop_grace_period: 1m
    volumes: [server-1:/data]
    networks: { default: { ipv4_address: 172.30.63.11 } }

  server-2:
    <<: *common
    command:
      - sh
      - -c
      - |
        [ -f redis.conf ] || cat >redis.conf <<END
        masterauth "$$KEYBELL_PASSWORD"
        replicaof 172.30.63.11 6379
        END
        exec keybell redis.conf --notify-keyspace-events Ex
    stop_grace_period: 1m
    volumes: [server-2:/data]
    networks: { default: { ipv4_address: 172.30.63.12 } }

  sentinel-1:
    <<: *sentinel
    volumes: [sentinel-1:/data]
    networks: { default: { ipv4_address: 172.30.63.21 } }

  sentinel-2:
    <<: *sentinel
    volumes: [sentinel-2:/data]
    networks: { default: { ipv4_address: 172.30.63.22 } }

  sentinel-3:
    <<: *sentinel
    volumes: [sentinel-3:/data]
    networks: { default: { ipv4_address: 172.30.63.23 } }

networks:
  default:
    ipam:
      config:
        - subnet: 172.30.63.0/24
          ip_range: 172.30.63.128/25

volumes:
  server-1:
  server-2:
  sentinel-1:
  sentinel-2:
  sentinel-3:
