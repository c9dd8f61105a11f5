# Three replicas on Redis. Before you apply it:
#   - push the Dockerfile's image, and put its name below
#   - kubectl create secret generic gridgate --from-file=hostcert.pem --from-file=hostkey.pem --from-file=gateway.pem --from-file=redis.password
#     (gateway.pem is the certificate and key with which the gateway signs in at its sites)
#   - keep the CAs and their CRLs in the folder certificates of the shared volume
apiVersion: v1
kind: ConfigMap
metadata: {name: gridgate}
data:
  gridgate.yaml: |
    version: 1
    hostname: gate.example.org
    data_dir: /var/lib/gridgate
    session_dir: /shared/sessions
    secret_file: /shared/secret
    user: gridgate
    store: {type: redis, url: "redis://gridgate-redis:6379/0", password_file: /secrets/redis.password}
    listen: {https: "0.0.0.0:8443", gram: "0.0.0.0:2119", ldap: "0.0.0.0:2170", ops: "0.0.0.0:9119"}
    tls: {cert: /secrets/hostcert.pem, key: /secrets/hostkey.pem, ca_dir: /shared/certificates}
    log: {format: json}
    identity:
      pools: {members: [grid001..grid050]}
      rules:
        - {dn: "/DC=org/DC=example/*", pool: members}
    backends:
      - {name: campus, type: bes, url: "https://grid.campus.example.org:8443", credential: /secrets/gateway.pem}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: gridgate-shared}
spec:
  accessModes: [ReadWriteMany]   # and root must be able to give folders to other accounts
  resources: {requests: {storage: 500Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gridgate}
spec:
  replicas: 3
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  selector: {matchLabels: {app: gridgate}}
  template:
    metadata: {labels: {app: gridgate}}
    spec:
      automountServiceAccountToken: false
      shareProcessNamespace: true   # so that the pod's first process reaps orphans
      containers:
        - name: gridgate
          image: registry.example.org/gridgate
          ports:
            - {name: https, containerPort: 8443}
            - {name: gram, containerPort: 2119}
            - {name: ldap, containerPort: 2170}
            - {name: ops, containerPort: 9119}
          startupProbe: {httpGet: {path: /healthz, port: ops}, periodSeconds: 2, failureThreshold: 300}
          livenessProbe: {httpGet: {path: /healthz, port: ops}, timeoutSeconds: 10}
          readinessProbe: {httpGet: {path: /readyz, port: ops}, periodSeconds: 2, timeoutSeconds: 10}
          # The pause lets the Service stop sending clients here first.
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: config, mountPath: /etc/gridgate}
            - {name: secrets, mountPath: /secrets}
            - {name: data, mountPath: /var/lib/gridgate}
            - {name: shared, mountPath: /shared}
      volumes:
        - {name: config, configMap: {name: gridgate}}
        - {name: secrets, secret: {secretName: gridgate, defaultMode: 0400}}
        - {name: data, emptyDir: {}}
        - {name: shared, persistentVolumeClaim: {claimName: gridgate-shared}}
---
apiVersion: v1
kind: Service
metadata: {name: gridgate}
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local   # keeps clients' addresses, which limits and the audit log go by
  selector: {app: gridgate}
  ports:
    - {name: https, port: 8443}
    - {name: gram, port: 2119}
    - {name: ldap, port: 2170}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: gridgate-redis}
spec:
  serviceName: gridgate-redis
  selector: {matchLabels: {app: gridgate-redis}}
  template:
    metadata: {labels: {app: gridgate-redis}}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: redis
          image: redis:7.2
          command:
            - sh
            - -c
            - >-
              exec docker-entrypoint.sh redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction
              --requirepass "$(cat /secrets/redis.password)"
          readinessProbe: {tcpSocket: {port: 6379}}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secrets, mountPath: /secrets}
      volumes:
        - {name: secrets, secret: {secretName: gridgate, defaultMode: 0400, items: [{key: redis.password, path: redis.password}]}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 20Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: gridgate-redis}
spec:
  selector: {app: gridgate-redis}
  ports:
    - {port: 6379}
