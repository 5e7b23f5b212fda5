# promtool test rules deploy/alerts.test.yml
rule_files: [alerts.yml]
tests:
- name: Nothing fires on a good day, nor for a short fault, a shutdown or pruning
  interval: 1m
  input_series:
  - {series: 'up{job="corebank"}', values: 1x13 0 0}
  - {series: 'corebank_not_ready{reason="no_worker"}', values: 0x13 1 1}
  - {series: 'corebank_not_ready{reason="draining"}', values: 1x15}
  - {series: 'corebank_interventions_open{kind="approval"}', values: 3x15}
  - {series: 'corebank_intervention_age_seconds{kind="approval"}', values: 0+60x15}
  - {series: 'corebank_deployment_paused_seconds{deployment="north"}', values: 20x15}
  - {series: 'corebank_evidence_free_bytes{node="a"}', values: 50000000000x15}
  - {series: corebank_storage_backlog, values: 0x13 50 50}
  - {series: corebank_queue_age_seconds, values: 2x15}
  - {series: 'corebank_runs_total{capability="a",deployment="north",status="success"}', values: 0+50x15}
  - {series: 'corebank_runs_total{capability="a",deployment="north",status="failed"}', values: 900+1x7 800+1x7}
  - {series: 'corebank_runs_drifted_total{capability="a",deployment="north"}', values: 9x7 8x7}
  promql_expr_test:
  - {expr: 'ALERTS{alertstate="firing"}', eval_time: 15m, exp_samples: []}
- name: Each rule fires on its fault
  interval: 1m
  input_series:
  - {series: 'up{job="corebank"}', values: 0x15}
  - {series: 'corebank_not_ready{reason="database_full"}', values: 1x15}
  - {series: 'corebank_interventions_open{kind="unknown_effect"}', values: 1x15}
  - {series: 'corebank_intervention_age_seconds{kind="approval"}', values: 3000+60x15}
  - {series: 'corebank_deployment_paused_seconds{deployment="north"}', values: 0+60x15}
  - {series: 'corebank_evidence_free_bytes{node="a"}', values: 900000000x15}
  - {series: corebank_storage_backlog, values: 0+10x15}
  - {series: corebank_queue_age_seconds, values: 0+60x15}
  - {series: 'corebank_runs_total{capability="a",deployment="north",status="success"}', values: 0+5x15}
  - {series: 'corebank_runs_total{capability="a",deployment="north",status="needs_human"}', values: 0+2x15}
  - {series: 'corebank_runs_drifted_total{capability="a",deployment="north"}', values: 0x7 1x7}
  promql_expr_test:
  - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
    eval_time: 15m
    exp_samples: [{labels: "{}", value: 10}]
