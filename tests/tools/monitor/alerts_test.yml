# For `promtool test rules`. In each test, the first series must raise the alert, and its look-alikes must not.
rule_files:
  - ../../../etc/monitoring/alerts.yml

tests:
  - interval: 1m
    input_series:
      - series: 'sanity_gpu_up{node="n1",gpu="3"}'
        values: 1 0x9
      - series: 'sanity_gpu_up{node="n1",gpu="4"}'
        values: 1x4 0 1x4
    alert_rule_test:
      - alertname: SanityGpuLost
        eval_time: 5m
        exp_alerts:
          - exp_labels: { node: "n1", gpu: "3", severity: "critical" }
            exp_annotations: { summary: "n1 gpu3 does not answer" }

  - interval: 1m
    input_series:
      - series: 'sanity_kernel_events_total{node="n1",code="xid79",address="0000:11:00",verdict="drain"}'
        values: _x35 1x10
      - series: 'sanity_kernel_events_total{node="old",code="xid79",address="0000:11:00",verdict="drain"}'
        values: 1x45
      - series: 'sanity_kernel_events_total{node="rebooted",code="xid79",address="0000:11:00",verdict="drain"}'
        values: 1x5 stale _x28 1x10
      - series: 'sanity_kernel_events_total{node="bug",code="xid13",address="0000:11:00",verdict="app"}'
        values: 1+1x45
    alert_rule_test:
      - alertname: SanityFatalKernelEvent
        eval_time: 40m
        exp_alerts:
          - exp_labels: { node: "n1", code: "xid79", address: "0000:11:00", verdict: "drain", severity: "critical" }
            exp_annotations: { summary: "n1 logged xid79 for 0000:11:00" }
          - exp_labels: { node: "rebooted", code: "xid79", address: "0000:11:00", verdict: "drain", severity: "critical" }
            exp_annotations: { summary: "rebooted logged xid79 for 0000:11:00" }

  - interval: 1m
    input_series:
      - series: 'sanity_gpu_ecc_errors_total{node="n1",gpu="0",kind="uncorrected"}'
        values: 0x5 1x5
      - series: 'sanity_gpu_ecc_errors_total{node="n1",gpu="1",kind="uncorrected"}'
        values: 4x10
      - series: 'sanity_gpu_ecc_errors_total{node="n1",gpu="2",kind="corrected"}'
        values: 0+9x10
    alert_rule_test:
      - alertname: SanityUncorrectedEcc
        eval_time: 10m
        exp_alerts:
          - exp_labels: { node: "n1", gpu: "0", kind: "uncorrected", severity: "critical" }
            exp_annotations: { summary: "n1 gpu0 had an uncorrected memory error" }

  - interval: 1m
    input_series:
      - series: 'sanity_gpu_remap_pending{node="n1",gpu="0"}'
        values: 1x2
      - series: 'sanity_gpu_recovery_action{node="n1",gpu="0"}'
        values: 1x2
      - series: 'sanity_gpu_remap_failed{node="n1",gpu="1"}'
        values: 0x2
    alert_rule_test:
      - alertname: SanityGpuNeedsService
        eval_time: 1m
        exp_alerts:
          - exp_labels: { node: "n1", gpu: "0", severity: "warning" }
            exp_annotations: { summary: "n1 gpu0 needs a reset or a replacement" }

  - interval: 1m
    input_series:
      - series: 'sanity_gpu_clock_event{node="n1",gpu="0",reason="sw_thermal"}'
        values: 0x5 1x15
      - series: 'sanity_gpu_clock_event{node="n1",gpu="1",reason="sw_thermal"}'
        values: 0x17 1 0x3
      - series: 'sanity_gpu_clock_event{node="n1",gpu="2",reason="power_cap"}'
        values: 1x20
    alert_rule_test:
      - alertname: SanityGpuThrottled
        eval_time: 20m
        exp_alerts:
          - exp_labels: { node: "n1", gpu: "0", reason: "sw_thermal", severity: "warning" }
            exp_annotations: { summary: "n1 gpu0 is slowed by sw_thermal" }

  - interval: 1m
    input_series:
      - series: 'sanity_gpu_nvlink_recoveries_total{node="n1",gpu="0"}'
        values: 2x5 3x5
      - series: 'sanity_gpu_nvlink_recoveries_total{node="n1",gpu="1"}'
        values: 2x10
    alert_rule_test:
      - alertname: SanityNvlinkRetrained
        eval_time: 10m
        exp_alerts:
          - exp_labels: { node: "n1", gpu: "0", severity: "warning" }
            exp_annotations: { summary: "An NVLink of n1 gpu0 was retrained" }

  - interval: 1m
    input_series:
      - series: 'sanity_port_up{node="n1",port="mlx5_0:1"}'
        values: 1x3 0x7
      - series: 'sanity_port_up{node="n1",port="mlx5_9:1"}'
        values: 0x10
    alert_rule_test:
      - alertname: SanityPortDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { node: "n1", port: "mlx5_0:1", severity: "critical" }
            exp_annotations: { summary: "n1 mlx5_0:1 has gone down" }

  - interval: 1m
    input_series:
      - series: 'sanity_drain_timestamp_seconds{node="n1",by="sanity-check",reason="sanity: gemm slow"}'
        values: 5x2
      - series: 'sanity_drain_timestamp_seconds{node="n2",by="other",reason="new fans"}'
        values: 5x2
    alert_rule_test:
      - alertname: SanityNodeDrained
        eval_time: 1m
        exp_alerts:
          - exp_labels: { node: "n1", by: "sanity-check", reason: "sanity: gemm slow", severity: "warning" }
            exp_annotations: { summary: "n1 is drained: sanity: gemm slow" }

  - interval: 1m
    input_series:
      - series: 'sanity_check_verdict_info{node="n1",check="gemm",stage="prolog",verdict="slow"}'
        values: 1x90
      - series: 'sanity_check_timestamp_seconds{node="n1",check="gemm",stage="prolog"}'
        values: 5000x90
      - series: 'sanity_check_verdict_info{node="old",check="gemm",stage="prolog",verdict="slow"}'
        values: 1x90
      - series: 'sanity_check_timestamp_seconds{node="old",check="gemm",stage="prolog"}'
        values: 60x90
      - series: 'sanity_check_verdict_info{node="n1",check="allreduce",stage="gate",verdict="fault"}'
        values: 1x90
      - series: 'sanity_check_timestamp_seconds{node="n1",check="allreduce",stage="gate"}'
        values: 5000x90
      - series: 'sanity_stage_start_timestamp_seconds{node="n1",stage="confirm",verdict="slow",blamed="yes"}'
        values: _x60 3600x4
      - series: 'sanity_stage_start_timestamp_seconds{node="n2",stage="confirm",verdict="fault",blamed="yes"}'
        values: _x60 3600x4
      - series: 'sanity_stage_start_timestamp_seconds{node="old",stage="confirm",verdict="fault",blamed="yes"}'
        values: 0x4
      - series: 'sanity_stage_start_timestamp_seconds{node="reporter",stage="confirm",verdict="fault"}'
        values: _x60 3600x4
    alert_rule_test:
      - alertname: SanityCheckFailed
        eval_time: 90m
        exp_alerts:
          - exp_labels: { node: "n1", check: "gemm", stage: "prolog", verdict: "slow", severity: "warning" }
            exp_annotations: { summary: "gemm said slow on n1" }
          - exp_labels: { node: "n2", stage: "confirm", verdict: "fault", severity: "warning" }
            exp_annotations: { summary: "A confirmation said fault on n2" }

  - interval: 1m
    input_series:
      - series: 'sanity_stage_runs_total{node="n1",stage="prolog",verdict="inconclusive"}'
        values: 0x9 2x9 4x10
      - series: 'sanity_stage_runs_total{node="n2",stage="prolog",verdict="inconclusive"}'
        values: 0x9 1x20
    alert_rule_test:
      - alertname: SanityChecksInconclusive
        eval_time: 30m
        exp_alerts:
          - exp_labels: { node: "n1", stage: "prolog", verdict: "inconclusive", severity: "warning" }
            exp_annotations: { summary: "Jobs start on n1 without a verdict" }

  - interval: 1m
    input_series:
      - series: 'sanity_brake_headroom_nodes{cluster="a"}'
        values: 3 0x5
      - series: 'sanity_brake_headroom_nodes{cluster="b"}'
        values: 16x5
      - series: 'sanity_brake_on{cluster="b"}'
        values: 0x5
    alert_rule_test:
      - alertname: SanityBrakeHolds
        eval_time: 5m
        exp_alerts:
          - exp_labels: { cluster: "a", severity: "critical" }
            exp_annotations: { summary: "The brake holds, so bad nodes stay in service" }

  - interval: 1m
    input_series:
      - series: 'sanity_gpu_job_info{node="n1",gpu="0",slurm_job="7",user="u1"}'
        values: 1x65
      - series: 'sanity_gpu_job_info{node="n1",gpu="1",slurm_job="8",user="u1"}'
        values: 1x65
      - series: 'sanity_gpu_job_info{node="n1",gpu="2",slurm_job="8",user="u1"}'
        values: 1x65
      - series: 'sanity_gpu_utilization_ratio{node="n1",gpu="0"}'
        values: 0x65
      - series: 'sanity_gpu_utilization_ratio{node="n1",gpu="1"}'
        values: 0x65
      - series: 'sanity_gpu_utilization_ratio{node="n1",gpu="2"}'
        values: 1x65
    alert_rule_test:
      - alertname: SanityJobIdle
        eval_time: 65m
        exp_alerts:
          - exp_labels: { slurm_job: "7", user: "u1", severity: "info" }
            exp_annotations: { summary: "Job 7 of u1 has used none of its GPUs for an hour" }

  - interval: 1m
    input_series:
      - series: 'sanity_job_stall_duration_seconds{node="n2",slurm_job="7",user="u1",rank="8",kind="dead-node"}'
        values: 0+60x6
      - series: 'sanity_job_stall_duration_seconds{node="n2",slurm_job="7",user="u1",rank="9",kind="dead-node"}'
        values: 0+60x6
      - series: 'sanity_job_stall_duration_seconds{slurm_job="8",user="u1",kind="network"}'
        values: 0+60x6
      - series: 'sanity_job_stall_duration_seconds{node="n3",slurm_job="9",user="u1",rank="1",kind="mismatch"}'
        values: _x6 0
      - series: 'sanity_job_stall_duration_seconds{node="n4",slurm_job="10",user="u1",rank="0",kind="host"}'
        values: _x3 20+60x3
    alert_rule_test:
      - alertname: SanityJobStalled
        eval_time: 6m
        exp_alerts:
          - exp_labels: { slurm_job: "7", user: "u1", kind: "dead-node", severity: "warning" }
            exp_annotations:
              summary: "Job 7 of u1 is stalled (dead-node), at rank 8 on n2: see sanity-check watch 7"
          - exp_labels: { slurm_job: "8", user: "u1", kind: "network", severity: "warning" }
            exp_annotations: { summary: "Job 8 of u1 is stalled (network): see sanity-check watch 8" }
          - exp_labels: { slurm_job: "9", user: "u1", kind: "mismatch", severity: "warning" }
            exp_annotations:
              summary: "Job 9 of u1 has operations that do not match, at rank 1 on n3: see sanity-check watch 9"

  - interval: 1m
    input_series:
      - series: 'sanity_job_straggler_cost_ratio{node="n1",slurm_job="7",user="u1",rank="3",cause="hardware"}'
        values: 0.04x35
      - series: 'sanity_job_straggler_cost_ratio{node="n2",slurm_job="8",user="u1",rank="3",cause="hardware"}'
        values: _x33 0.3x2
      - series: 'sanity_job_straggler_cost_ratio{node="n3",slurm_job="9",user="u1",rank="0",cause="job"}'
        values: 0.25x35
      - series: 'sanity_job_straggler_cost_ratio{node="n4",slurm_job="10",user="u1",rank="0",cause="job"}'
        values: 0.05x35
      - series: 'sanity_job_straggler_cost_ratio{node="n5",slurm_job="11",user="u1",rank="0",cause="job"}'
        values: _x20 0.25x15
    alert_rule_test:
      - alertname: SanityHardwareStraggler
        eval_time: 35m
        exp_alerts:
          - exp_labels: { node: "n1", slurm_job: "7", severity: "warning" }
            exp_annotations: { summary: "The hardware of n1 costs job 7 4% of its time" }
      - alertname: SanityCostlyStraggler
        eval_time: 35m
        exp_alerts:
          - exp_labels: { slurm_job: "9", user: "u1", severity: "info" }
            exp_annotations: { summary: "Job 9 of u1 loses 25% of its time to a straggler" }

  - interval: 1m
    input_series:
      - series: 'sanity_job_unwatched_ranks{node="n1",slurm_job="7",user="u1"}'
        values: 8x20
      - series: 'sanity_job_unwatched_ranks{node="n1",slurm_job="8",user="u1"}'
        values: 8x3 0x17
    alert_rule_test:
      - alertname: SanityRanksUnwatched
        eval_time: 20m
        exp_alerts:
          - exp_labels: { slurm_job: "7", user: "u1", severity: "info" }
            exp_annotations: { summary: "The watch cannot see 8 of the ranks of job 7 of u1" }

  - interval: 1m
    input_series:
      - series: 'up{job="sanity-check",instance="n1:9788"}'
        values: 1 0x8
      - series: 'up{job="other",instance="n1:9100"}'
        values: 0x9
    alert_rule_test:
      - alertname: SanityMonitorDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: { job: "sanity-check", instance: "n1:9788", severity: "warning" }
            exp_annotations: { summary: "n1:9788 cannot be scraped" }

  - interval: 1m
    input_series:
      - series: 'node_textfile_mtime_seconds{instance="n1:9100",file="/text/sanity-check.prom"}'
        values: 60x20
      - series: 'node_textfile_mtime_seconds{instance="n2:9100",file="/text/sanity-check.prom"}'
        values: 0+60x20
      - series: 'node_textfile_mtime_seconds{instance="n2:9100",file="/text/apt.prom"}'
        values: 60x20
    alert_rule_test:
      - alertname: SanityTextfileStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: "n1:9100", file: "/text/sanity-check.prom", severity: "warning" }
            exp_annotations: { summary: "n1:9100 serves old metrics of sanity-check" }

  - interval: 1m
    input_series:
      - series: 'sanity_monitor_failure_info{node="n1",source="gpu",error="the driver hangs"}'
        values: 1x5
      - series: 'sanity_monitor_failure_info{node="n2",source="gpu",error="the driver hangs"}'
        values: _x5 1
    alert_rule_test:
      - alertname: SanitySourceDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { node: "n1", source: "gpu", error: "the driver hangs", severity: "warning" }
            exp_annotations: { summary: "n1 has no gpu metrics: the driver hangs" }
