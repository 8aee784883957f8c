# shellcheck shell=bash disable=SC2154  # cluster_dir is set in folder.sh
# The cluster's hosts: a network namespace each, joined by bridges that live in the login host's.
# The machine's own network is never changed, and cannot be reached from inside.

namespace_prefix=sanity-$(printf %s "$cluster_dir" | sha256sum | cut -c1-8)
declare -A subnet=([mgmt0]=10.77.0 [data0]=10.78.0 [data1]=10.79.0)
# shellcheck disable=SC2034  # for links.sh
data_interfaces=(data0 data1)

# address HOST INTERFACE
address() {
  if [[ $1 == login ]]; then echo "${subnet[$2]}.254"; else echo "${subnet[$2]}.${1#n}"; fi
}

create_hosts() {
  local login=$namespace_prefix-login node interface
  ip netns add "$login"
  ip -n "$login" link set lo up
  for interface in "${!subnet[@]}"; do
    ip -n "$login" -batch - <<END
link add $interface type bridge
address add $(address login "$interface")/24 dev $interface
link set $interface up
END
  done
  for node; do
    ip netns add "$namespace_prefix-$node"
    ip -n "$namespace_prefix-$node" link set lo up
    for interface in "${!subnet[@]}"; do connect "$node" "$interface"; done
  done
}

# connect NODE INTERFACE
connect() {
  ip -n "$namespace_prefix-login" -batch - <<END
link add $1-$2 type veth peer name $2 netns $namespace_prefix-$1
link set $1-$2 master $2 up
END
  ip -n "$namespace_prefix-$1" -batch - <<END
address add $(address "$1" "$2")/24 dev $2
link set $2 up
END
}

# write_name_files USER NODE...    what the hosts see as /etc/hosts and /etc/passwd
write_name_files() {
  local user=$1 host
  shift
  {
    echo "127.0.0.1 localhost"
    for host in login "$@"; do echo "$(address "$host" mgmt0) $host"; done
  } >"$cluster_dir/etc/hosts"

  # For --export=NONE slurmd logs in as the user, and nobody has neither a home nor a shell.
  {
    awk -F: -v user="$user" '$1 != user' /etc/passwd
    echo "$user:x:$(id -u "$user"):$(id -g "$user")::$cluster_dir/home:/bin/bash"
  } >"$cluster_dir/etc/passwd"
}

# Replaces this shell: exec_on HOST COMMAND...
# `ip netns exec` would remount /sys and hide the cgroups, without which slurmd does not start.
exec_on() {
  # shellcheck disable=SC2016
  exec nsenter --net="/run/netns/$namespace_prefix-$1" unshare --uts --mount bash -ec '
    folder=$1 host=$2
    shift 2
    hostname "$host"
    mount --bind "$folder/etc/hosts" /etc/hosts
    mount --bind "$folder/etc/passwd" /etc/passwd
    if [[ $host != login ]]; then
      mount -t tmpfs shm /dev/shm
      mkdir -p /run/sanity-check
      mount --bind "$folder/nodes/$host/run" /run/sanity-check
      mount --bind "$folder/nodes/$host/state" "$folder/state"
    fi
    exec "$@"' cluster "$cluster_dir" "$@"
}

list_namespaces() {
  local path
  for path in "/run/netns/$namespace_prefix"-*; do
    if [[ -e $path ]]; then echo "${path##*/}"; fi
  done
}

list_processes() {
  local namespace
  for namespace in $(list_namespaces); do ip netns pids "$namespace"; done
}

remove_hosts() {
  local pids namespace deadline=$((SECONDS + 30))
  # Again and again, because a daemon can fork between the listing and the signal.
  while mapfile -t pids < <(list_processes) && ((${#pids[@]})); do
    ((SECONDS < deadline)) || die "processes ${pids[*]} do not end; run scripts/cluster down again once they have"
    kill -KILL "${pids[@]}" 2>/dev/null || true
    sleep 0.1
  done
  for namespace in $(list_namespaces); do ip netns delete "$namespace"; done
}
