rule_files: [../../../../deploy/monitoring/alerts.yml]
tests:
  - name: a sound site raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="gridgate", instance="a"}', values: 1x120}
      - {series: 'gridgate_store_up{instance="a"}', values: 1x120}
      - {series: 'gridgate_store_errors_total{instance="a"}', values: 3x120}
      - {series: 'gridgate_store_sync_seconds_bucket{instance="a", le="1"}', values: 0+100x120}
      - {series: 'gridgate_store_sync_seconds_bucket{instance="a", le="+Inf"}', values: 0+100x120}
      - {series: 'gridgate_backend_health{instance="a", backend="east", health="healthy"}', values: 1x120}
      - {series: 'gridgate_backend_health{instance="a", backend="east", health="down"}', values: 0x120}
      - {series: 'gridgate_backend_health{instance="a", backend="in-service", health="down"}', values: 1x120}
      - {series: 'gridgate_backend_drained{instance="a", backend="in-service"}', values: 1x120}
      - {series: 'gridgate_jobs_ended_total{instance="a", state="finished"}', values: 0+9x120}
      - {series: 'gridgate_jobs_ended_total{instance="a", state="failed", reason="time-limit"}', values: 0+1x120}
      - {series: 'gridgate_refusals_total{instance="a", front="bes", reason="denied"}', values: 0+5x120}
      - {series: 'gridgate_certificate_expiry_days{instance="a", certificate="host"}', values: 22x120}
      - {series: 'gridgate_certificate_expiry_days{instance="a", certificate="crl"}', values: 2x120}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 2h, exp_samples: []}

  - name: each trouble raises its alert, and once for two replicas
    interval: 1m
    input_series:
      - {series: 'up{job="gridgate", instance="c"}', values: 0x120}
      - {series: 'gridgate_store_up{instance="a"}', values: 1x120}
      - {series: 'gridgate_store_errors_total{instance="a"}', values: 0+1x120}
      - {series: 'gridgate_store_sync_seconds_bucket{instance="a", le="2.5"}', values: 0+10x120}
      - {series: 'gridgate_store_sync_seconds_bucket{instance="a", le="+Inf"}', values: 0+100x120}
      - {series: 'gridgate_backend_health{instance="a", backend="east", health="down"}', values: 1x120}
      - {series: 'gridgate_backend_health{instance="b", backend="east", health="down"}', values: 1x120}
      - {series: 'gridgate_backend_drained{instance="a", backend="east"}', values: 0x120}
      - {series: 'gridgate_backend_health{instance="a", backend="west", health="degraded"}', values: 1x120}
      - {series: 'gridgate_jobs_ended_total{instance="a", state="finished"}', values: 0+1x120}
      - {series: 'gridgate_jobs_ended_total{instance="b", state="failed", reason="lost"}', values: 0+1x120}
      - {series: 'gridgate_refusals_total{instance="a", front="bes", reason="internal"}', values: 0+1x120}
      - {series: 'gridgate_certificate_expiry_days{instance="a", certificate="host"}', values: 20x120}
      - {series: 'gridgate_certificate_expiry_days{instance="a", certificate="crl"}', values: -1x120}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="GridgateDown"}', value: 1}
          - {labels: '{alertname="GridgateStoreFailing"}', value: 1}
          - {labels: '{alertname="GridgateStoreSlow"}', value: 1}
          - {labels: '{alertname="GridgateBackendDown"}', value: 1}
          - {labels: '{alertname="GridgateBackendDegraded"}', value: 1}
          - {labels: '{alertname="GridgateJobsFailing"}', value: 1}
          - {labels: '{alertname="GridgateJobOutcomeLost"}', value: 1}
          - {labels: '{alertname="GridgateInternalErrors"}', value: 1}
          - {labels: '{alertname="GridgateCertificateExpiring"}', value: 1}
          - {labels: '{alertname="GridgateCRLExpiring"}', value: 1}
