# shellcheck shell=bash
# Getting root through sudo, never without saying why.

announce_sudo() {
  command -v sudo >/dev/null || die "root is needed to $1, and sudo is not installed"
  say "using sudo to $1"
}

# become_root PURPOSE ARGUMENT...    starts the running script again as root, with the settings that sudo would drop
become_root() {
  ((EUID != 0)) || return 0
  announce_sudo "$1"
  shift
  local name settings=()
  for name in SANITY_{CLUSTER_DIR,CLUSTER_POOL,BUILD_DIR,RELEASE_BUILDS,TREE} PYTEST_ADDOPTS LD_LIBRARY_PATH PATH; do
    if [[ -n ${!name:-} ]]; then settings+=("$name=${!name}"); fi
  done
  exec sudo env "${settings[@]}" "$0" "$@"
}
