# Prometheus rules for corebank-agent. See docs/monitoring.md.
groups:
- name: corebank
  rules:
  - alert: CorebankDown
    expr: up{job="corebank"} == 0
    for: 2m
    labels: {severity: critical}
    annotations: {summary: The service or its database does not answer.}
  - alert: CorebankNotReady
    expr: corebank_not_ready{reason!~"draining|deployment_paused"} == 1
    for: 2m
    labels: {severity: critical}
    annotations: {summary: "Calls cannot run: {{ $labels.reason }}."}
  - alert: CorebankUnknownWrite
    expr: corebank_interventions_open{kind="unknown_effect"} > 0
    for: 2m
    labels: {severity: critical}
    annotations: {summary: A write may have been made. Settle it in the console.}
  - alert: CorebankDeploymentPaused
    expr: corebank_deployment_paused_seconds > 300
    labels: {severity: warning}
    annotations: {summary: "{{ $labels.deployment }} has not answered for 5 minutes."}
  - alert: CorebankDiskLow
    expr: corebank_evidence_free_bytes < 2e9
    for: 5m
    labels: {severity: warning}
    annotations: {summary: "{{ $labels.node }} has less than 2 GB for evidence."}
  - alert: CorebankStorageBehind
    expr: min_over_time(corebank_storage_backlog[10m]) > 20
    labels: {severity: warning}
    annotations: {summary: Evidence is not reaching the storage and is filling the database.}
  - alert: CorebankQueueSlow
    expr: corebank_queue_age_seconds > 600
    labels: {severity: warning}
    annotations: {summary: A run has been queued for 10 minutes.}
  - alert: CorebankPersonNeeded
    expr: corebank_intervention_age_seconds{kind!="unknown_effect"} > 3600
    labels: {severity: warning}
    annotations: {summary: "A card of the kind {{ $labels.kind }} has waited for an hour."}
  # Pruning lowers these counts, which increase() would take for a restart. So delta() is used.
  - alert: CorebankRunsStopping
    expr: |
      sum by (capability, deployment) (delta(corebank_runs_total{status=~"failed|needs_human"}[15m]))
        > clamp_min(0.2 * sum by (capability, deployment) (delta(corebank_runs_total[15m])), 4)
    labels: {severity: warning}
    annotations: {summary: "Over a fifth of the runs of {{ $labels.capability }} at {{ $labels.deployment }} stop."}
  - alert: CorebankDrift
    expr: delta(corebank_runs_drifted_total[1h]) > 0
    labels: {severity: info}
    annotations: {summary: "The screens of {{ $labels.capability }} have changed. See corebank drift."}
