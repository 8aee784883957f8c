# shellcheck shell=bash disable=SC2154  # cluster_dir is set in folder.sh, and namespace_prefix in hosts.sh
# sanity-checkd on the cluster's nodes, and the death and the boot of a node.

# start_checkd NODE...    returns when each of them listens
start_checkd() {
  local node deadline=$((SECONDS + 20))
  for node; do
    # shellcheck disable=SC2016
    start_daemon "$node" setsid --fork sh -c 'echo $$ >"$0/run/$1.checkd.pid" && exec "$0/bin/sanity-checkd" 2>>"$0/log/$1.checkd.log"' \
      "$cluster_dir" "$node"
  done
  for node; do
    until nsenter --net="/run/netns/$namespace_prefix-$node" ss --listening --tcp --processes | grep -q daemon-peers; do
      ((SECONDS < deadline)) || fail_with_logs "sanity-checkd did not start on $node"
      sleep 0.05
    done
  done
}

# stop_checkd NODE...
stop_checkd() {
  local node file
  for node; do
    file=$cluster_dir/run/$node.checkd.pid
    if [[ -f $file ]] && grep -qxFf "$file" <(ip netns pids "$namespace_prefix-$node"); then kill -KILL "$(<"$file")"; fi
    rm -f "$file"
  done
}

# cut_power NODE    its packets stop first, so that no peer hears its connections close
cut_power() {
  local interface pids
  for interface in "${!subnet[@]}"; do cut_link "$1" "$interface"; done
  while mapfile -t pids < <(ip netns pids "$namespace_prefix-$1") && ((${#pids[@]})); do
    kill -KILL "${pids[@]}" 2>/dev/null || true
    sleep 0.05
  done
  find "$cluster_dir/nodes/$1/run" -mindepth 1 -delete
  touch "$cluster_dir/run/$1.off"
}

# restore_power NODE    its links must have been mended
restore_power() {
  local in_groups=() boot=$cluster_dir/nodes/$1/state/root/proc/sys/kernel/random/boot_id
  [[ -e $cluster_dir/run/$1.off ]] || return 0
  rm "$cluster_dir/run/$1.off"
  # Only a node that has a sysroot of its own can have a new boot id.
  if [[ -f $boot ]]; then cat /proc/sys/kernel/random/uuid >"$boot"; fi
  if [[ -f $cluster_dir/run/in-groups ]]; then in_groups=("$cluster_dir/run/in-groups"); fi
  # -b has it tell the controller that it has booted.
  start_daemon "$1" "${in_groups[@]}" slurmd -N "$1" -b -c
  if [[ -f $cluster_dir/run/$1.checkd.pid ]]; then start_checkd "$1"; fi
}
