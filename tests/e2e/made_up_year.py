"""The past of a cluster that does not exist: its files in shared_dir, and rows for a real slurmdbd's database.

Nodes have 8 GPUs and fail 6.5 times in 1,000 days, but one in fifty fails ten times as often. Jobs fill about 80%.
"""

import json
import math
import random
from collections import Counter, defaultdict

from programs import execute

DAY = 86_400
PAGE_DAYS = 92
COMPLETED, NODE_FAIL, REQUEUED = 3, 7, 1024
DOWN, DRAINED = 1, 514
FAULTS = [
    (30, "kernel-log", "unhealthy", "Xid 79, fell off the bus"),
    (18, "gemm", "slow", "512 TFLOP/s, peers 716"),
    (14, "gpu", "unhealthy", "a row remap is pending"),
    (12, "fabric", "unhealthy", "mlx5_3:1 is down"),
    (6, "nvlink", "slow-link", "212 GB/s, peers 371"),
    (5, "gemm", "hung", "in product 12 for 30 s"),
    (3, "sdc", "wrong-result", "SM 17 differs"),
]
# Of a job: its weight, nodes and GPUs.
SIZES = [(600, 1, 1), (280, 1, 8), (70, 4, 32), (35, 16, 128), (12, 64, 512), (2.5, 256, 2048), (0.5, 1024, 8192)]


class MadeUpYear:
    def __init__(self, count, days, now, jobs):
        self.random = random.Random(1)
        self.nodes = [f"gpu{number + 1:04}" for number in range(count)]
        self.start, self.now = now - days * DAY, now
        self.sizes = [size for size in SIZES if size[1] <= 0.6 * count]
        self.incidents, self.struck, self.events, self.rows = defaultdict(list), defaultdict(list), [], []
        self.reasons = {}
        self.planted = Counter()
        gpus = sum(weight * gpus for weight, _, gpus in self.sizes) / sum(size[0] for size in self.sizes)
        mean_seconds = 0.8 * 8 * count * days * DAY / jobs / gpus
        for _, nodes, gpus in self.random.choices(self.sizes, [size[0] for size in self.sizes], k=jobs):
            start = self.random.randrange(self.start, now)
            seconds = min(now - start, round(self.random.expovariate(1 / mean_seconds)))
            self.add_try(len(self.rows) + 1, start, seconds, (nodes, gpus), COMPLETED)
        self.job_count = jobs
        for number, node in enumerate(self.nodes):
            self.add_life(node, (55 if number % 50 == 0 else 5.5) / 1000 / DAY)

    def add_try(self, job, start, seconds, size, state, comment=""):
        self.rows.append((job, start, start + seconds, *size, state, comment))
        self.planted["tries"] += 1
        self.planted["gpu_seconds"] += seconds * size[1]

    def add_life(self, node, rate):
        time = self.start + DAY
        while (time := time + DAY + round(self.random.expovariate(rate))) < self.now - 3600:
            back = time + 60 + round(self.random.lognormvariate(math.log(5 * 3600), 1.4))
            self.add_failure(node, time, back if back < self.now else 0)
            time = back

    def add_failure(self, node, time, back):
        _, check, reason, detail = self.random.choices(FAULTS, [fault[0] for fault in FAULTS])[0]
        stage = self.random.choices(["prolog", "postmortem", "sweep", "crash"], [45, 33, 12, 10])[0]
        finding = {"check": check, "node": node, "verdict": "fault", "reason": reason, "detail": detail}
        job = 0 if stage == "sweep" else self.add_struck_job(node, time, stage, f"{node}: {check} {detail}")
        self.planted["failures"] += 1
        self.planted["seconds_out"] += (back or self.now) - time
        text = "Not responding" if stage == "crash" else f"sanity: {check} {detail} (job {job})"
        self.events.append((node, time, back, DOWN if stage == "crash" else DRAINED, text))
        if not back:
            self.reasons[node] = (time, text)
        if stage == "crash":
            self.incidents[node].append((time, "crashed", "postmortem", job, []))
            return
        self.incidents[node].append((time - 7200, "doubted", "confirm", 0, [finding]))
        self.incidents[node].append((time, "drained", stage, job, [finding]))
        if back:
            self.incidents[node].append((back, "resumed", "retest", 0, []))

    def add_struck_job(self, node, time, stage, headline):
        # A fault meets a job in proportion to the job's size.
        size = self.random.choices(self.sizes, [weight * gpus for weight, _, gpus in self.sizes])[0][1:]
        self.job_count += 1
        ran = stage != "prolog"
        seconds = self.random.randrange(60, 3600) if ran else 4
        comment = "" if stage == "crash" else f"[sanity#0 requeued {'while it ran, ' * ran}{headline}]"
        self.add_try(self.job_count, time - seconds, seconds, size, REQUEUED if comment else NODE_FAIL, comment)
        self.add_try(self.job_count, time + 5, 3000, size, COMPLETED, comment)
        self.planted["interrupted" if ran else "moved"] += 1
        told = {"job": self.job_count, "began": time - seconds, "time": time, "script_ran": ran, "action": "requeued"}
        self.struck[node].append(told | {"nodes": size[0], "gpus": size[1]})
        return self.job_count

    def write_shared_dir(self, shared, measurements=()):
        """Each incident with findings gets these measurements as its evidence."""
        evidence = json.dumps(list(measurements), separators=(",", ":"))
        for node in self.nodes:
            folder = shared / "nodes" / node
            folder.mkdir(parents=True)
            for time, kind, stage, job, findings in self.incidents[node]:
                incident = {"format": 1, "kind": kind, "node": node, "time": time, "stage": stage, "job": job}
                incident |= {"checks": [each["check"] for each in findings], "findings": findings, "measurements": []}
                text = json.dumps(incident, sort_keys=True, separators=(",", ":"))
                text = text.replace('"measurements":[]', f'"measurements":{evidence}') if findings else text
                (folder / f"{time}.{kind}.{stage}.{job}.0.json").write_text(text)
            for begun in range(self.start, self.now, PAGE_DAYS * DAY):
                end = min(begun + PAGE_DAYS * DAY, self.now)
                days = [self.day_in_ledger(first) for first in range(begun, end, DAY)]
                tries = [told for told in self.struck[node] if begun <= told["time"] < end]
                page = json.dumps({"format": 1, "days": days, "tries": tries}, separators=(",", ":"))
                (folder / f"ledger.{begun}.00000000.json").write_text(page)

    def day_in_ledger(self, first):
        before, after = self.random.randrange(20_000, 100_000), self.random.randrange(2000)
        self.planted["check_gpu_ms"] += 8 * (before + after)
        return [first, first + DAY - 600, before, 8 * before, 0, 0, after, 8 * after]

    def write_sinfo(self, folder):
        """A stand-in for it, since no controller has these nodes."""
        states, gres = [], []
        for node in self.nodes:
            since, reason = self.reasons.get(node, (0, "none"))
            flags = "idle" if not since else "down" if reason == "Not responding" else "idle+drain"
            states.append(f"{node}\x1f{since}\x1funknown\x1f{flags}\x1f{reason}\x1f\n")
            gres.append(f"{node}\x1fgpu:h100:8(S:0-1)\x1f\n")
        (folder / "states").write_text("".join(states))
        (folder / "gres").write_text("".join(gres))
        (folder / "sinfo").write_text(
            f'#!/bin/sh\ncase "$*" in *Gres*) cat {folder}/gres ;; *) cat {folder}/states ;; esac\n'
        )
        (folder / "sinfo").chmod(0o755)

    def load_accounting(self, cluster_folder):
        """Into the database of a cluster that was started with --accounting, in the place of all that it has."""
        folder = cluster_folder / "database"
        with (folder / "jobs").open("w") as rows:
            for job, start, end, nodes, gpus, state, comment in sorted(self.rows, key=lambda row: row[1]):
                hosts = f"gpu[0001-{nodes:04}]\t0-{nodes - 1}"
                tres = f"1={12 * gpus},2={200_000 * gpus},4={nodes},5={12 * gpus},1001={gpus}"
                rows.write(f"{job}\t{start}\t{end}\t{nodes}\t{state}\t{comment}\t{hosts}\t{tres}\n")
        (folder / "events").write_text("".join("\t".join(map(str, event)) + "\n" for event in self.events))
        statements = f"""
            SET sql_mode = '';
            TRUNCATE sanity_job_table;
            DELETE FROM sanity_event_table WHERE node_name != '';
            LOAD DATA INFILE '{folder}/jobs' INTO TABLE sanity_job_table
              (id_job, time_start, time_end, nodes_alloc, state, admin_comment, nodelist, node_inx, tres_alloc)
              SET time_submit = time_start, time_eligible = time_start, tres_req = tres_alloc, account = 'lab',
                id_assoc = 4, id_qos = 1, id_user = 65534, id_group = 65534, het_job_offset = 4294967294,
                `partition` = 'train', job_name = 'pretrain', work_dir = '/home/someone/experiments/pretrain',
                submit_line = 'sbatch --gpus-per-node=8 --time=1-00:00:00 pretrain.sh configs/large.yaml';
            LOAD DATA INFILE '{folder}/events' INTO TABLE sanity_event_table
              (node_name, time_start, time_end, state, reason) SET reason_uid = 0;
            ANALYZE TABLE sanity_job_table;"""
        execute("mariadb", "--no-defaults", f"--socket={folder}/socket", "slurm_acct_db", "--execute", statements)
