groups:
  - name: olo-stream
    rules:
      - alert: OloShardUnserved
        expr: sum by (name) (olo_serving) < max by (name) (olo_shards)
        for: 1m
        labels: { severity: page }
        annotations: { summary: "{{ $labels.name }} has a shard that no worker serves" }
      - alert: OloNoWorker
        expr: absent(olo_serving)
        for: 1m
        labels: { severity: page }
        annotations: { summary: "No olo-stream worker answers" }
      - alert: OloLosingInput
        expr: max by (name, alert) (olo_alert{alert=~"input_gap|pending_full"}) == 1
        labels: { severity: page }
        annotations: { summary: "{{ $labels.name }}: {{ $labels.alert }}" }
      - alert: OloLearningBadly
        expr: max by (name, alert) (olo_alert{alert!~"input_gap|pending_full"}) == 1
        for: 5m
        labels: { severity: ticket }
        annotations: { summary: "{{ $labels.name }}: {{ $labels.alert }}" }
      - alert: OloFallingBehind
        expr: max by (name) (olo_lag) > 100000 and max by (name) (deriv(olo_lag[5m])) > 0
        for: 10m
        labels: { severity: ticket }
        annotations: { summary: "{{ $labels.name }} is falling behind its input" }
