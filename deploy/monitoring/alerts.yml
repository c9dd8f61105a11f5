# Prometheus's alert rules for the scrape job "gridgate". docs/monitoring.md explains them.
# Replicas publish the same site-wide figures, so those rules fold the instances into one alert.
groups:
  - name: gridgate
    rules:
      - alert: GridgateDown
        expr: up{job="gridgate"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Its jobs run on. See its log."
      - alert: GridgateStoreFailing
        expr: gridgate_store_up == 0 or increase(gridgate_store_errors_total[5m]) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The store of {{ $labels.instance }} is down, full or damaged. Run gridgate check."
      - alert: GridgateStoreSlow
        expr: histogram_quantile(0.99, rate(gridgate_store_sync_seconds_bucket[10m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Writes to the store of {{ $labels.instance }} take over a second. Look at its disk."
      - alert: GridgateBackendDown
        expr: >-
          min without (instance, health) (gridgate_backend_health{health="down"}) == 1
          unless max without (instance) (gridgate_backend_drained) == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The backend {{ $labels.backend }} is down. gridgate admin backends says why."
      - alert: GridgateBackendDegraded
        expr: >-
          min without (instance, health) (gridgate_backend_health{health="degraded"}) == 1
          unless max without (instance) (gridgate_backend_drained) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The backend {{ $labels.backend }} is degraded. gridgate admin backends says why."
      - alert: GridgateJobsFailing
        expr: >-
          sum without (instance, state, reason) (increase(gridgate_jobs_ended_total{state="failed"}[30m])) > 10
          > 0.25 * sum without (instance, state, reason) (increase(gridgate_jobs_ended_total[30m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over a quarter of the jobs fail. gridgate_jobs_ended_total has the reasons."
      - alert: GridgateJobOutcomeLost
        expr: sum without (instance, state, reason) (increase(gridgate_jobs_ended_total{reason="lost"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A backend could not say what became of a job. The gateway's log names it."
      - alert: GridgateInternalErrors
        expr: sum without (front, reason) (rate(gridgate_refusals_total{reason="internal"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps failing requests by a fault of its own. See its log."
      - alert: GridgateCertificateExpiring
        expr: gridgate_certificate_expiry_days{certificate="host"} < 21
        labels: {severity: warning}
        annotations:
          summary: "The host certificate of {{ $labels.instance }} runs out within three weeks. Replace its two files."
      - alert: GridgateCRLExpiring
        expr: gridgate_certificate_expiry_days{certificate="crl"} < 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A revocation list of {{ $labels.instance }} runs out within a day, which shuts out its CA's users. Run fetch-crl."
