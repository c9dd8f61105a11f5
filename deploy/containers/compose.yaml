# Two replicas on Redis, behind haproxy. It needs Compose 2.23, and these files in /etc/grid-security, with the mode 0600:
#   hostcert.pem, hostkey.pem   for the name in `hostname` below
#   gateway.pem                 the certificate and key with which the gateway signs in at its sites
#   redis.password
name: gridgate

x-gateway: &gateway
  build: {context: ../.., dockerfile: deploy/containers/Dockerfile}
  init: true
  restart: unless-stopped
  depends_on: [redis]
  configs:
    - {source: gridgate, target: /etc/gridgate/gridgate.yaml}
  secrets: [hostcert.pem, hostkey.pem, gateway.pem, redis.password]
  volumes:
    - shared:/shared
    - /etc/grid-security/certificates:/etc/grid-security/certificates:ro
  healthcheck: {test: [CMD, curl, -fsS, "http://127.0.0.1:9119/readyz"], interval: 10s}

services:
  a:
    <<: *gateway
    hostname: a
    networks: {default: {ipv4_address: 192.0.2.11}}
  b:
    <<: *gateway
    hostname: b
    networks: {default: {ipv4_address: 192.0.2.12}}
  balancer:
    image: haproxy:lts
    restart: unless-stopped
    ports: ["8443:8443", "2119:2119", "2170:2170"]
    volumes: ["../haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    networks: {default: {ipv4_address: 192.0.2.5}}
  redis:
    image: redis:7.2
    restart: unless-stopped
    command:
      - sh
      - -c
      - >-
        exec docker-entrypoint.sh redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction
        --requirepass "$$(cat /run/secrets/redis.password)"
    secrets: [redis.password]
    volumes: ["redis:/data"]
    networks: {default: {ipv4_address: 192.0.2.6}}

configs:
  gridgate:
    content: |
      version: 1
      hostname: gate.example.org
      data_dir: /var/lib/gridgate
      session_dir: /shared/sessions
      secret_file: /shared/secret
      user: gridgate
      store: {type: redis, url: "redis://redis:6379/0", password_file: /run/secrets/redis.password}
      listen: {https: "0.0.0.0:8443", gram: "0.0.0.0:2119", ldap: "0.0.0.0:2170", ops: "0.0.0.0:9119", proxies: [192.0.2.5]}
      tls: {cert: /run/secrets/hostcert.pem, key: /run/secrets/hostkey.pem, ca_dir: /etc/grid-security/certificates}
      identity:
        pools: {members: [grid001..grid050]}
        rules:
          - {dn: "/DC=org/DC=example/*", pool: members}
      backends:
        - {name: campus, type: bes, url: "https://grid.campus.example.org:8443", credential: /run/secrets/gateway.pem}

secrets:
  hostcert.pem: {file: /etc/grid-security/hostcert.pem}
  hostkey.pem: {file: /etc/grid-security/hostkey.pem}
  gateway.pem: {file: /etc/grid-security/gateway.pem}
  redis.password: {file: /etc/grid-security/redis.password}

volumes: {shared: {}, redis: {}}

networks:
  default:
    ipam: {config: [{subnet: 192.0.2.0/24}]}
