# promtool's tests of deploy/alerts.yml. They read the series ALERTS, so that they need not repeat each alert's text.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 15s
tests:
  - name: a healthy pair, and a hold that is partial for a moment, raise nothing
    interval: 15s
    input_series:
      - {series: 'picket_active{job="picket", instance="a"}', values: 1x40}
      - {series: 'picket_active{job="picket", instance="b"}', values: 0x40}
      - {series: picket_witness_up, values: 1x40}
      - {series: picket_partial_holds, values: 0 1 0x38}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[10m])', eval_time: 10m, exp_samples: []}

  - name: each trouble raises its alert
    interval: 15s
    input_series:
      - {series: 'picket_active{job="picket"}', values: 0x40}
      - {series: picket_partial_holds, values: 1x40}
      - {series: picket_sealed, values: 1x40}
      - {series: picket_witness_up, values: 0x40}
      - {series: picket_disk_full, values: 0x30 1 0x9}
      - {series: picket_blocked_scopes, values: 1x40}
      - {series: picket_notifications_failing, values: 1x40}
      - {series: picket_targets_down, values: 1x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="PicketPartialContainment"}', value: 1}
          - {labels: '{alertname="PicketSealed"}', value: 1}
          - {labels: '{alertname="PicketNoActiveServer"}', value: 1}
          - {labels: '{alertname="PicketWitnessDown"}', value: 1}
          - {labels: '{alertname="PicketDiskFull"}', value: 1}
          - {labels: '{alertname="PicketBlockedScopes"}', value: 1}
          - {labels: '{alertname="PicketNotificationFailing"}', value: 1}
          - {labels: '{alertname="PicketTargetDown"}', value: 1}
