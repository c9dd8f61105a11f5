# A workstation that runs a few colleagues' jobs while its owner is away.
version: 1
hostname: desk.example.org
data_dir: /var/lib/gridgate
user: gridgate

listen: {https: "0.0.0.0:8443", ops: "127.0.0.1:9119"}

tls:
  cert: /etc/grid-security/hostcert.pem
  key: /etc/grid-security/hostkey.pem
  ca_dir: /etc/grid-security/certificates

identity:
  rules:
    - {dn: "/DC=org/DC=example/CN=alice", account: alice, admin: true}
    - {dn: "/DC=org/DC=example/CN=bob", account: bob}

backends:
  - name: desk
    type: fork
    slots: 6
    job_limits: {cpu_time: 12h, memory: 4GiB, processes: 64, disk: 10GiB, nice: 10}
    guard:
      suspend: local_users > 0
      resume: local_cpu_load < 15
