# shellcheck shell=bash
# A fresh Debian in a folder, which sees none of this machine's programs. All of it needs root.

# debian_codename RELEASE
debian_codename() {
  case $1 in
    11) echo bullseye ;;
    12) echo bookworm ;;
    13) echo trixie ;;
    testing) echo forky ;;
  esac
}

# Prints where this machine's apt gets Debian from, and nothing on another distribution.
debian_mirror() {
  # shellcheck disable=SC2016  # apt's variable
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | head -n 1
}

# create_tree FOLDER RELEASE [MMDEBSTRAP_OPTION...]
create_tree() {
  local tree=$1 release=$2 mirror options=("${@:3}") line
  mirror=$(debian_mirror)
  while read -r line; do options+=("--aptopt=$line"); done < <(
    apt-config dump | grep -E '^Acquire::(https?::Proxy|Check-Valid-Until|Check-Date)'
  )
  mmdebstrap --quiet --variant=apt --include=ca-certificates,git,mount --dpkgopt=force-unsafe-io "${options[@]}" \
    "$release" "$tree" ${mirror:+"$mirror"}
  cp /etc/hosts "$tree/etc/hosts"
}

# in_tree FOLDER COMMAND...    whatever the command leaves running or mounted ends with it
in_tree() {
  # Not chroot, under which a mount namespace cannot be made private, and the cluster's hosts need that.
  # shellcheck disable=SC2016
  unshare --mount --pid --fork --kill-child bash -ec '
    mount --bind "$0" "$0"
    cd "$0"
    mount -t proc proc proc
    mount -t tmpfs -o mode=755 run run
    mount --rbind /sys sys
    mount --rbind /dev dev
    mount -t tmpfs shm dev/shm
    pivot_root . mnt
    hash -r
    cd /
    umount --lazy /mnt
    # Not by exec: process 1 has to reap the daemons.
    env -i HOME=/root LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin:/sbin:/bin "$@" || exit' "$@"
}

# install_in_tree FOLDER PACKAGE...    starts no service; a file is named by its path in the tree
install_in_tree() {
  local tree=$1
  shift
  printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$tree/usr/sbin/policy-rc.d"
  in_tree "$tree" env DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends install "$@" >/dev/null
}

# clone_into_tree FOLDER CHECKOUT    the last commit, as /src; files that have not changed keep their times
clone_into_tree() {
  local tree=$1 checkout=$2
  git -c safe.directory="$checkout" -C "$checkout" bundle create --quiet "$tree/tmp/commit.bundle" HEAD
  in_tree "$tree" bash -ec '
    git init --quiet --bare --initial-branch=main /srv/sanity-check.git
    git -C /srv/sanity-check.git fetch --quiet /tmp/commit.bundle +HEAD:main
    [[ -d /src ]] || git clone --quiet file:///srv/sanity-check.git /src
    git -C /src fetch --quiet
    git -C /src reset --quiet --hard origin/main'
}

remove_tree() {
  rm -rf --one-file-system "$1"
}
