"""A crowd of prologs that fail together is no burden to the controller."""

import os
from concurrent.futures import ThreadPoolExecutor

from job import wait_until
from programs import execute
from slurm_commands import SlurmCommands

# For a thousand: SANITY_CROWD=1000 tests/e2e/as-root pytest-3 -s tests/e2e/test_crowd.py
CROWD = int(os.environ.get("SANITY_CROWD", "100"))
AT_ONCE = 25
BRAKE = 4


def test_they_make_a_few_calls_each_and_few_load_the_table_of_nodes(cluster):
    # These nodes have no slurmd, so their prologs are started here, as if they were those of a job on n1.
    crowd = f"NodeName=x[1-{CROWD}] NodeAddr={','.join(['127.0.0.1'] * CROWD)} Port=[20001-{20000 + CROWD}]"
    cluster.start(1, {"slurm.conf": f"SlurmdTimeout=0\n{crowd}\nPartitionName=crowd Nodes=x[1-{CROWD}]\n"})
    job = cluster.submit(body="sleep 300")
    job.wait_for_start()
    slurm = SlurmCommands(cluster)
    site = f'policy = {{ brake = {{ max_nodes = {BRAKE}; }}; default_checks = ["kernel-log"]; }};'
    site += f'drills = ( {{ fault = "gpu-lost"; }} ); notify = {{ command = ["/bin/true"]; }}; {slurm.setting}'
    cluster.configure(site)

    def run_prolog(number):
        slurmd = [f"SLURM_CONF={cluster.folder}/etc/slurm.conf", f"SLURM_JOB_ID={job.id}", f"SLURMD_NODENAME=x{number}"]
        execute(*cluster.enter("n1"), "env", "-i", *slurmd, cluster.folder / "libexec/sanity-check/prolog")

    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(run_prolog, range(1, CROWD + 1)))
    wait_until("the notifiers to end", lambda: not any("/notify" in line for line in cluster.programs().values()))

    tables = [call for call in slurm.calls("sinfo --all") if "--nodes=" not in call]
    print(f"{CROWD} prologs: {len(slurm.calls())} calls, {len(tables)} tables of nodes")
    assert len([node for node in cluster.drained() if node != "n1"]) == BRAKE
    assert len(tables) <= 2 * BRAKE
    # One of them follows the restart, and looks at the partition before and after the job's clean-up.
    assert len(slurm.calls("--partition=")) <= 2
    # A prolog that comes in the seconds of the requeue makes about twice the calls of a later one, and all may.
    assert CROWD <= len(slurm.calls()) <= 20 * CROWD
