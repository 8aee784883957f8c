# shellcheck shell=bash disable=SC2154  # cluster_dir is set in folder.sh, and namespace_prefix in hosts.sh
# Control groups in which Slurm can confine the nodes' jobs. Each node gets groups of its own, beneath the caller's,
# and sees them as the whole of /sys/fs/cgroup. Version 1 is used because Slurm's plugin for version 2 needs systemd.

# with_controllers "CONTROLLER..." COMMAND...    runs it where those are mounted in the cluster's run/cgroup
with_controllers() {
  # shellcheck disable=SC2016
  unshare --mount bash -ec '
    for controller in $1; do
      mkdir -p "$0/$controller"
      mount -t cgroup -o "$controller" cgroup "$0/$controller"
    done
    shift
    exec "$@"' "$cluster_dir/run/cgroup" "$@"
}

# make_groups CONTROLLER NODE...    fails where the machine does not allow it
make_groups() {
  local controller=$1
  shift
  # shellcheck disable=SC2016
  with_controllers "$controller" bash -ec '
    mount=$0 controller=$1 name=$2
    shift 2
    group=$(sed -n "s/^[0-9]*:$controller:\(.*\)/\1/p" /proc/self/cgroup)/$name
    [[ -w $mount${group%/*}/cgroup.procs ]]
    echo "$group" >"$mount.group"
    for made in "$group" "${@/#/$group/}"; do
      mkdir -p "$mount$made"
      if [[ $controller == cpuset ]]; then
        for file in cpuset.{cpus,mems}; do cat "$mount$made/../$file" >"$mount$made/$file"; done
      fi
    done
    unshare --cgroup true' "$cluster_dir/run/cgroup/$controller" "$controller" "$namespace_prefix" "$@" 2>/dev/null
}

# create_groups NODE...    prints the controllers that the nodes have got
create_groups() {
  if ! make_groups devices "$@" || ! make_groups freezer "$@"; then
    say "jobs are not confined, since this machine lets us make no devices and freezer cgroups of version 1"
  elif make_groups cpuset "$@"; then
    echo devices freezer cpuset
  else
    say "jobs are confined to their devices but not to their cores, since this machine has no cpuset cgroups of version 1"
    echo devices freezer
  fi
}

# Prints a program that runs its arguments in a node's groups: write_group_entry CONTROLLER...
write_group_entry() {
  cat <<END
#!/bin/bash -e
for controller in $*; do
  mount=$cluster_dir/run/cgroup/\$controller
  mount -t cgroup -o "\$controller" cgroup "\$mount"
  echo \$\$ >"\$mount\$(<"\$mount.group")/\$(hostname)/cgroup.procs"
  umount "\$mount"
done
exec unshare --cgroup bash -ec '
  mount -t tmpfs -o mode=755 cgroup /sys/fs/cgroup
  for controller in $*; do
    mkdir /sys/fs/cgroup/\$controller
    mount -t cgroup -o \$controller cgroup /sys/fs/cgroup/\$controller
  done
  exec "\$@"' - "\$@"
END
}

# on_own_groups CONTROLLER FIND_ARGUMENT...    on the groups that were made, with those that Slurm made in them
on_own_groups() {
  local controller=$1 mount=$cluster_dir/run/cgroup/$1
  shift
  [[ -f $mount.group && $(<"$mount.group") == */"$namespace_prefix" ]] || return 0
  # shellcheck disable=SC2016
  with_controllers "$controller" bash -c '[[ ! -d $0 ]] || find "$0" "$@"' "$mount$(<"$mount.group")" "$@"
}

# A suspended job's processes cannot be killed while they are frozen.
thaw_groups() {
  # shellcheck disable=SC2016
  on_own_groups freezer -name freezer.state -exec sh -c 'for file; do echo THAWED >"$file"; done' - {} + 2>/dev/null || true
}

remove_groups() {
  local controller deadline=$((SECONDS + 10))
  for controller in devices freezer cpuset; do
    # A killed process leaves its group a moment after it has left its namespace.
    until on_own_groups "$controller" -depth -type d -delete 2>/dev/null; do
      ((SECONDS < deadline)) || die "the cluster's $controller cgroups are still in use; run scripts/cluster down again"
      sleep 0.1
    done
  done
}
