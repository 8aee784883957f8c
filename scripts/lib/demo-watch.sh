# shellcheck shell=bash disable=SC2154  # cluster is set in scripts/demo, which also has heading and show
# The demo's scene of a watched job.

# await WHAT COMMAND...
await() {
  local what=$1 deadline=$((SECONDS + 150))
  shift
  until "$@" &>/dev/null; do
    ((SECONDS < deadline)) || die "gave up waiting for $what"
    sleep 0.2
  done
}

# watch_says JOB TEXT
watch_says() {
  [[ $("$cluster" run -- sanity-check watch "$1") == *"$2"* ]]
}

show_watched_job() {
  local submitted job start
  heading "A watched job. It is a stand-in for training: real MPI ranks, which call our library as NCCL would."
  if [[ $("$cluster" run -- srun --mpi=list 2>&1) != *pmix* ]]; then
    echo "This Slurm cannot start MPI ranks, so that is left out."
    return
  fi
  install -d -m 777 faults
  install -m 644 /dev/stdin watched.sh <<END
#!/bin/sh
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=data0
srun --mpi=pmix $SANITY_CLUSTER_DIR/libexec/sanity-check/stand-in-training --checkpoint checkpoint --faults faults
END
  submitted=$(show sbatch --nodes=3 "${gres[@]}" --sanity-check-watch=restart watched.sh)
  echo "$submitted"
  job=${submitted##* }
  await "the job's first steps" watch_says "$job" "3 ranks, "
  await "a checkpoint" grep -q '^step 60$' "slurm-$job.out"
  show sanity-check watch "$job"

  heading "Rank 1 stops on its host, as if its storage hung"
  echo sleep >faults/1
  await "the hang to be named" watch_says "$job" "has not reached the NCCL call"
  show sanity-check watch "$job" || true
  rm faults/1
  await "the job to go on" watch_says "$job" "no rank keeps the others waiting"

  heading "It goes on. Then the link of n2 is cut."
  "$cluster" fault n2 cut-link
  start=$SECONDS
  await "the job to resume" grep -q '^resumed from step' "slurm-$job.out"
  heading "The job has resumed on other nodes, $((SECONDS - start)) s later"
  show grep -A 3 '^sanity-check' "slurm-$job.out.try1"
  show grep -B 9 '^resumed' "slurm-$job.out"
  [[ $("$cluster" run -- sinfo --noheader --states=drain --format=%N) == n2 ]] || die "n2 alone should have been drained"
  "$cluster" run -- scancel "$job"
  "$cluster" fault n2 none
  "$cluster" run --root -- scontrol update NodeName=n2 State=RESUME
}

all_are_idle() {
  [[ $("$cluster" run -- sinfo --noheader --format=%T) == idle ]]
}
