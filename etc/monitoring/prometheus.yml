# Add this to /etc/prometheus/prometheus.yml, with alerts.yml beside it.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: sanity-check
    # The dashboard needs 1m or less.
    scrape_interval: 15s
    static_configs:
      - labels:
          cluster: main # optional; it tells clusters apart
        targets:
          - gpu01:9788 # sanity-check-monitor, on every node
          - gpu02:9788
          - localhost:9787 # sanity-check-fleet-monitor, on one host
