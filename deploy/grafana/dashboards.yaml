apiVersion: 1
providers:
  - { name: olo-stream, type: file, options: { path: /var/lib/grafana/dashboards } }
