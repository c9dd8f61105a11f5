version: 1
hostname: ce.example.org
session_dir: /shared/sessions/gridgate
listen:
  https: ['0.0.0.0:8443']
  ldap: ['0.0.0.0:2135']
  ops: ['127.0.0.1:9119']
tls:
  cert: /etc/grid-security/hostcert.pem
  key: /etc/arc/hostkey.pem
  ca_dir: /etc/grid-security/certificates
  voms_dir: testdata/vomsdir
identity:
  gridmap: testdata/grid-mapfile
  bans: bans
  rules:
    - fqan: /physics/Role=production
      account: prod
    - fqan: /physics/*/Role=production
      account: prod
    - fqan: /physics/*
      pool: physics
    - issuer: https://iam.example.org
      subject: pilot-1
      account: pilot
  issuers:
    - url: https://iam.example.org
      audience: ['https://ce.example.org']
  pools:
    physics: [phys01, phys02]
  vos:
    - name: physics
staging:
  retries: 4
  transfers: 40
limits:
  description_bytes: 1000000
  jobs: 20000
  keep_finished: 72h0m0s
broker:
  max_running: 4000
backends:
  - name: short
    type: slurm
    publish: true
    queue: short
    poll: 15s
    memory: 67108864000
    tools_dir: /opt/slurm/bin
  - name: long
    type: slurm
    publish: true
    queue: long
    poll: 15s
    memory: 268435456000
    flags: [--constraint=avx2, --nice=10]
    tools_dir: /opt/slurm/bin
