# Prometheus's alert rules for the metrics of `sanity-check monitor`.
groups:
  - name: sanity-check-hardware
    rules:
      - alert: SanityGpuLost
        expr: sanity_gpu_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.node }} gpu{{ $labels.gpu }} does not answer"
      # The counter is born at 1, where increase() sees nothing, and born again after each reboot.
      - alert: SanityFatalKernelEvent
        expr: |
          increase(sanity_kernel_events_total{verdict="drain"}[15m]) > 0
          or sanity_kernel_events_total{verdict="drain"} unless last_over_time(sanity_kernel_events_total[5m] offset 15m)
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.node }} logged {{ $labels.code }} for {{ $labels.address }}"
      - alert: SanityUncorrectedEcc
        expr: increase(sanity_gpu_ecc_errors_total{kind="uncorrected"}[15m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.node }} gpu{{ $labels.gpu }} had an uncorrected memory error"
      - alert: SanityGpuNeedsService
        expr: sanity_gpu_remap_failed == 1 or sanity_gpu_remap_pending == 1 or sanity_gpu_recovery_action > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.node }} gpu{{ $labels.gpu }} needs a reset or a replacement"
      # The power cap is normal, and is left out.
      - alert: SanityGpuThrottled
        expr: avg_over_time(sanity_gpu_clock_event{reason=~"sw_thermal|hw_thermal|power_brake"}[10m]) > 0.5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.node }} gpu{{ $labels.gpu }} is slowed by {{ $labels.reason }}"
      - alert: SanityNvlinkRetrained
        expr: increase(sanity_gpu_nvlink_recoveries_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "An NVLink of {{ $labels.node }} gpu{{ $labels.gpu }} was retrained"
      # A port that was never up is unused.
      - alert: SanityPortDown
        expr: sanity_port_up == 0 and max_over_time(sanity_port_up[1d]) == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.node }} {{ $labels.port }} has gone down"

  - name: sanity-check-checks
    rules:
      - alert: SanityNodeDrained
        expr: sanity_drain_timestamp_seconds{by="sanity-check"}
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.node }} is drained: {{ $labels.reason }}"
      # A gate's verdict is the word of the job's owner. A confirmation's on any node but the job's first is only a run.
      - alert: SanityCheckFailed
        expr: |
          sanity_check_verdict_info{verdict=~"slow|fault",stage!="gate"}
          and ignoring (verdict) time() - sanity_check_timestamp_seconds < 3600
          or on (cluster, node) group by (cluster, node, stage, verdict) (
            last_over_time(sanity_stage_start_timestamp_seconds{stage="confirm",blamed="yes"}[55m])
          )
        labels: { severity: warning }
        annotations:
          summary: '{{ or $labels.check "A confirmation" }} said {{ $labels.verdict }} on {{ $labels.node }}'
      - alert: SanityChecksInconclusive
        expr: increase(sanity_stage_runs_total{stage="prolog",verdict="inconclusive"}[1h]) >= 3
        labels: { severity: warning }
        annotations:
          summary: "Jobs start on {{ $labels.node }} without a verdict"
      - alert: SanityBrakeHolds
        expr: sanity_brake_headroom_nodes <= 0 or sanity_brake_on == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The brake holds, so bad nodes stay in service"
      - alert: SanityJobIdle
        expr: |
          max by (cluster, slurm_job, user) (
            sanity_gpu_job_info * on (cluster, node, gpu) group_left () sanity_gpu_utilization_ratio
          ) < 0.03
        for: 1h
        labels: { severity: info }
        annotations:
          summary: "Job {{ $labels.slurm_job }} of {{ $labels.user }} has used none of its GPUs for an hour"

  # These figures come from the job's own memory, so its owner can raise any of them. None may be critical.
  - name: sanity-check-watch
    rules:
      # One alert for a job, however many culprits it has. Operations that do not match need not stop it.
      - alert: SanityJobStalled
        expr: |
          max by (cluster, slurm_job, user, kind) (
            sanity_job_stall_duration_seconds >= 300 or sanity_job_stall_duration_seconds{kind="mismatch"}
          )
        labels: { severity: warning }
        annotations:
          summary: >-
            Job {{ $labels.slurm_job }} of {{ $labels.user }}
            {{ if eq $labels.kind "mismatch" }}has operations that do not match{{ else }}is stalled ({{ $labels.kind }}){{ end }}
            {{- with printf "sanity_job_stall_duration_seconds{cluster=%q,slurm_job=%q,rank!='',node!=''}" $labels.cluster $labels.slurm_job | query }}
            {{- with sortByLabel "rank" . | first }}, at rank {{ .Labels.rank }} on {{ .Labels.node }}{{ end }}{{ end }}:
            see sanity-check watch {{ $labels.slurm_job }}
      - alert: SanityHardwareStraggler
        expr: max by (cluster, node, slurm_job) (sanity_job_straggler_cost_ratio{cause="hardware"})
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The hardware of {{ $labels.node }} costs job {{ $labels.slurm_job }} {{ $value | humanizePercentage }} of its time"
      # One whose cause is not known is most often the job's own too.
      - alert: SanityCostlyStraggler
        expr: max by (cluster, slurm_job, user) (sanity_job_straggler_cost_ratio{cause!="hardware"}) >= 0.1
        for: 30m
        labels: { severity: info }
        annotations:
          summary: "Job {{ $labels.slurm_job }} of {{ $labels.user }} loses {{ $value | humanizePercentage }} of its time to a straggler"
      - alert: SanityRanksUnwatched
        expr: max by (cluster, slurm_job, user) (sanity_job_unwatched_ranks) > 0
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "The watch cannot see {{ $value }} of the ranks of job {{ $labels.slurm_job }} of {{ $labels.user }}"

  - name: sanity-check-exporter
    rules:
      - alert: SanityMonitorDown
        expr: up{job="sanity-check"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
      # node_exporter goes on serving the file of an exporter that has died.
      - alert: SanityTextfileStale
        expr: time() - node_textfile_mtime_seconds{file=~".*sanity-check.prom"} > 900
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} serves old metrics of sanity-check"
      - alert: SanitySourceDown
        expr: sanity_monitor_failure_info
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.node }} {{ if eq $labels.source `configuration` }}cannot read its configuration{{ else }}has no {{ $labels.source }} metrics{{ end }}: {{ $labels.error }}"
