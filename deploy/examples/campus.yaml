# A campus's Slurm cluster, open to its own people, to one VO, and to the federation of federation.yaml.
version: 1
name: campus
hostname: grid.campus.example.org
data_dir: /var/lib/gridgate
session_dir: /shared/gridgate   # which the workers mount
user: gridgate

listen: {https: "0.0.0.0:8443", gram: "0.0.0.0:2119", ldap: "0.0.0.0:2170", ops: "127.0.0.1:9119"}

tls:
  cert: /etc/grid-security/hostcert.pem
  key: /etc/grid-security/hostkey.pem
  ca_dir: /etc/grid-security/certificates
  voms_dir: /etc/grid-security/vomsdir

identity:
  gridmap: /etc/grid-security/grid-mapfile
  issuers:
    - {url: "https://iam.example.org", audience: "https://grid.campus.example.org:8443", vo: physics}
  pools:
    physics: [physics001..physics050]
  vos:
    - {name: physics, backends: [main], max_running: 400}
  rules:
    - {dn: "/DC=org/DC=example/CN=alice", account: alice, admin: true}
    - {dn: "/DC=org/DC=example/CN=gate.example.org", account: federation, gateway: true, backends: [main]}
    - {fqan: "/physics/*", pool: physics}
    - {issuer: "https://iam.example.org", pool: physics}

backends:
  - {name: main, type: slurm, queue: main, publish: true, charge_account: grid}
  - {name: gpu, type: slurm, queue: gpu, publish: true, charge_account: grid, limits: {max_grid_jobs: 16}}

accounting:
  budgets:
    - {vo: physics, per: year, slot_hours: 1000000}
audit: {file: /var/log/gridgate/audit.log}
