# shellcheck shell=bash disable=SC2154  # cluster_dir is set in folder.sh
# The cluster's own MUNGE and Slurm: their configuration, and starting them.

# write_slurm_configuration NODE_COUNT GPU_FILES "CONTROLLER..." FOLDER    the last three may be empty
write_slurm_configuration() {
  local nodes="n[1-$1]" gpu=$2 controllers=$3 folder=$4 etc=$cluster_dir/etc tracking=linuxproc tasks=none gpus=$stand_in_count
  if [[ -n $controllers ]]; then tracking=cgroup tasks=cgroup; fi
  if has_real_gpu; then gpus=1; fi
  cat >"$etc/slurm.conf" <<END
ClusterName=sanity
SlurmctldHost=login
SlurmUser=root
AuthInfo=socket=$cluster_dir/run/munge.socket
StateSaveLocation=$cluster_dir/controller
SlurmctldPidFile=$cluster_dir/run/slurmctld.pid
SlurmctldLogFile=$cluster_dir/log/slurmctld.log
SlurmdPidFile=$cluster_dir/run/%n.pid
SlurmdLogFile=$cluster_dir/log/%n.log
SlurmdSpoolDir=$cluster_dir/nodes/%n/spool
TmpFS=$cluster_dir/nodes/%n/tmp
MailProg=/bin/true

ProctrackType=proctrack/$tracking
TaskPlugin=task/$tasks
MpiDefault=none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0,sched_min_interval=0,bf_interval=1 # hurried
KillWait=2 # hurried
MinJobAge=3600
ReturnToService=2

PlugStackConfig=$etc/plugstack.conf
Prolog=$cluster_dir/libexec/sanity-check/prolog
Epilog=$cluster_dir/libexec/sanity-check/epilog
PrologFlags=Alloc,DeferBatch
PrologEpilogTimeout=600
BatchStartTimeout=600

$(if [[ -f $folder/slurm.conf && -n $folder ]]; then cat "$folder/slurm.conf"; fi)
${gpu:+GresTypes=gpu}
NodeName=$nodes CPUs=4 RealMemory=$(awk '/^MemTotal/ { print int($2 / 1024) }' /proc/meminfo) ${gpu:+Gres=gpu:$gpus}
PartitionName=train Nodes=$nodes Default=YES State=UP
END
  echo "required $cluster_dir/lib/slurm/sanity-check.so" >"$etc/plugstack.conf"
  # Even where no cgroup is used, Slurm would pick cgroup/v2, which needs systemd.
  echo "CgroupPlugin=cgroup/v1" >"$etc/cgroup.conf"
  if [[ -n $controllers ]]; then
    echo "ConstrainDevices=yes" >>"$etc/cgroup.conf"
    write_group_entry "$controllers" | install /dev/stdin "$cluster_dir/run/in-groups"
  fi
  if [[ $controllers == *cpuset* ]]; then echo "ConstrainCores=yes" >>"$etc/cgroup.conf"; fi
  if [[ -n $gpu ]]; then
    echo "NodeName=$nodes Name=gpu File=$gpu Flags=nvidia_gpu_env" >"$etc/gres.conf"
  fi
  if [[ -n $folder ]]; then find "$folder" -maxdepth 1 -type f ! -name slurm.conf -exec install -m 644 -t "$etc" {} +; fi
}

use_default_timers() {
  sed -i '/# hurried$/d' "$cluster_dir/etc/slurm.conf"
}

unhook_from_slurm() {
  sed -i -E '/^(PlugStackConfig|Prolog|Epilog|BatchStartTimeout)/d' "$cluster_dir/etc/slurm.conf"
  rm "$cluster_dir/etc/plugstack.conf"
}

# start_daemon HOST COMMAND...    returns when the daemon has gone to the background
start_daemon() {
  local host=$1
  shift
  # PMIx would otherwise try the machine's own munged.
  (cd / && exec_on "$host" env -i PATH="$PATH" SLURM_CONF="$cluster_dir/etc/slurm.conf" PMIX_MCA_psec=native "$@") \
    </dev/null &>>"$cluster_dir/log/start.log" 9<&- || fail_with_logs "$1 did not start on $host"
}

start_munge() {
  (umask 077 && head -c 128 /dev/urandom >"$cluster_dir/etc/munge.key")
  start_daemon login munged --force --key-file="$cluster_dir/etc/munge.key" --socket="$cluster_dir/run/munge.socket" \
    --pid-file="$cluster_dir/run/munged.pid" --seed-file="$cluster_dir/run/munged.seed" \
    --log-file="$cluster_dir/log/munged.log"
}

start_slurm() {
  local node in_groups=()
  if [[ -f $cluster_dir/run/in-groups ]]; then in_groups=("$cluster_dir/run/in-groups"); fi
  start_daemon login slurmctld -c
  for node; do start_daemon "$node" "${in_groups[@]}" slurmd -N "$node"; done
  wait_for_idle_nodes $#
}

ask_slurm() {
  (exec_on login env -i PATH="$PATH" SLURM_CONF="$cluster_dir/etc/slurm.conf" "$@") 2>/dev/null
}

wait_for_idle_nodes() {
  local deadline=$((SECONDS + 45))
  until [[ $(ask_slurm sinfo --noheader --partition=train --format='%D %t') == "$1 idle" ]]; do
    ((SECONDS < deadline)) || fail_with_logs "the nodes did not become idle in 45 s"
    sleep 0.1
  done
}

controller_is_running() {
  [[ -f $cluster_dir/run/slurmctld.pid ]] && grep -qxFf "$cluster_dir/run/slurmctld.pid" <(list_processes)
}

fail_with_logs() {
  tail -n 8 "$cluster_dir"/log/*.log >&2
  die "$@"
}
