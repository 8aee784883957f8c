# shellcheck shell=bash
# The cluster's folder. Root runs programs from it and deletes it, so it must be ours beyond doubt.

cluster_dir=$(realpath --canonicalize-missing --no-symlinks "${SANITY_CLUSTER_DIR:-/var/tmp/sanity-check-cluster}")
folder_mark=.sanity-check-cluster

check_folder() {
  [[ $cluster_dir =~ ^[A-Za-z0-9_./-]{2,70}$ ]] ||
    die "$cluster_dir cannot hold Slurm's sockets: use at most 70 letters, digits and _./- in SANITY_CLUSTER_DIR"
  [[ -e $cluster_dir || -L $cluster_dir ]] || return 0
  [[ -n $(find "$cluster_dir" -maxdepth 0 -type d -uid 0 ! -perm /022) ]] ||
    die "$cluster_dir is not a folder that root owns and only root can write: remove it, or set SANITY_CLUSTER_DIR"
  [[ -e $cluster_dir/$folder_mark || -z $(ls -A "$cluster_dir") ]] ||
    die "$cluster_dir holds files that are not a cluster's: set SANITY_CLUSTER_DIR to a new folder"
}

# Holds the folder on descriptor 9 until the script ends.
lock_folder() {
  mkdir -p "$cluster_dir"
  check_folder
  exec 9<"$cluster_dir"
  flock --wait 60 9 || die "another scripts/cluster is still working on $cluster_dir"
}

# fill_folder USER NODE...
fill_folder() {
  local user=$1 node
  shift
  touch "$cluster_dir/$folder_mark"
  find "$cluster_dir" -mindepth 1 -maxdepth 1 ! -name "$folder_mark" -exec rm -rf {} +
  mkdir -p "$cluster_dir"/{controller,drills,etc/sanity-check.conf.d,lib,log,run,shared,state}
  install -d -o "$user" "$cluster_dir/home"
  for node; do
    mkdir -p "$cluster_dir/nodes/$node"/{run,spool,state}
    install -d -m 1777 "$cluster_dir/nodes/$node/tmp"
  done
  touch "$cluster_dir/turn.lock"
  echo "$user" >"$cluster_dir/user"
  chmod 755 "$cluster_dir"
}

# A copy, because the user may be unable to read the checkout, and a rebuild must not change a running cluster.
copy_build() {
  cp -R "$1"/{bin,lib,libexec} "$cluster_dir"
  chmod -R a+rX "$cluster_dir"/{bin,lib,libexec}
}

remove_folder() {
  rm -rf --one-file-system "$cluster_dir"
}
