# Prometheus alert rules for Tarn. They expect a scrape job called "tarn".
groups:
  - name: tarn
    rules:
      - alert: TarnDown
        expr: sum(up{job="tarn"}) == 0 or absent(up{job="tarn"})
        for: 1m
        labels: {severity: page}
        annotations:
          summary: No server answers. See the metastore, and whether the scrape's token has expired.
      - alert: TarnReplicaDown
        expr: up{job="tarn"} == 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: TarnServerErrors
        expr: >-
          sum by (instance) (rate(tarn_http_requests_total{status=~"5.."}[5m]))
          > 0.01 * sum by (instance) (rate(tarn_http_requests_total[5m]))
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "Over 1% of the requests to {{ $labels.instance }} fail. Its log has the causes."
      - alert: TarnManyRefusedTokens
        expr: sum(rate(tarn_http_requests_total{status="401"}[5m])) > 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: A client's secret has expired, or someone is guessing. The log names the peer.
      - alert: TarnSlowRequests
        expr: >-
          histogram_quantile(0.99, sum by (le, route)
          (rate(tarn_http_request_duration_seconds_bucket{route=~"loadTable|updateTable"}[5m]))) > 2
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "One {{ $labels.route }} in a hundred takes over 2 s."
      - alert: TarnPublishingFails
        expr: max by (table) (tarn_table_failing) == 1
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.table }} cannot be published. Loading it gives the cause and the cure."
      - alert: TarnPublishingLags
        expr: max by (table) (tarn_table_lag_seconds unless tarn_table_paused == 1) > 300
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "The Iceberg view of {{ $labels.table }} is over five minutes behind."
      - alert: TarnContractBreached
        expr: max by (table) (tarn_table_contract_breached) == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.table }} breaks its contract."
