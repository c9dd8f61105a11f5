# One address for four sites: a gridgate, an ARC CE, a Globus gatekeeper, and a cluster behind its login node.
version: 1
name: federation
hostname: gate.example.org
data_dir: /var/lib/gridgate
user: gridgate

listen: {https: "0.0.0.0:8443", gram: "0.0.0.0:2119", ldap: "0.0.0.0:2170", ops: "127.0.0.1:9119"}

tls:
  cert: /etc/grid-security/hostcert.pem
  key: /etc/grid-security/hostkey.pem
  ca_dir: /etc/grid-security/certificates
  voms_dir: /etc/grid-security/vomsdir

identity:
  pools:
    members: [grid001..grid050]   # they own jobs' files on this host
  rules:
    - {dn: "/DC=org/DC=example/CN=alice", account: alice, admin: true}
    - {fqan: "/physics/*", pool: members}

# gateway.proxy is made from the host certificate, and renewed from cron. The account gridgate must be able to read it.
backends:
  - {name: campus, type: bes, url: "https://grid.campus.example.org:8443", credential: gateway.proxy, max_queue_time: 30m}
  - {name: north, type: arc, url: "https://ce.north.example.org/arex", credential: gateway.proxy}
  - {name: legacy, type: gram, url: "old.example.org:2119/jobmanager-pbs", credential: gateway.proxy, slots: 64}
  - name: hpc
    type: slurm
    queue: main
    ssh: {host: login.hpc.example.org, user: grid, key: hpc_key, known_hosts: known_hosts, dir: /scratch/grid/jobs}

audit: {file: /var/log/gridgate/audit.log}
