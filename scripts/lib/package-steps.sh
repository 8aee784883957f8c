# shellcheck shell=bash disable=SC2154  # checkout, release, scratch and tree are set by scripts/test-on-debian
# The steps that install packages in a second tree, which has never built anything.

cluster_packages=(slurmctld slurmd munge iproute2 nftables python3-pytest)

# run_harness TREE PREFIX PYTEST_ARGUMENT...    with the test cluster's scripts, and an empty folder in the clone's place
run_harness() {
  rm -rf "$1/harness"
  mkdir -p "$1"/{harness/tests,src}
  cp -R "$tree"/src/{scripts,pyproject.toml} "$1/harness"
  cp -R "$tree/src/tests/e2e" "$1/harness/tests"
  # shellcheck disable=SC2016
  in_tree "$1" env SANITY_PREFIX="$2" bash -ec '
    mount -t tmpfs gone /src
    cd /harness/tests/e2e
    PATH=$SANITY_PREFIX/bin:/opt/slurm/bin:/opt/slurm/sbin:$PATH
    pytest-3 -q "$@"' - "${@:3}"
}

# first_job TREE PREFIX
first_job() {
  run_harness "$1" "$2" test_package.py -k drained_node
}

purge_package() {
  say "removal"
  in_tree "$1" bash -ec '
    apt-get -qq -y purge sanity-check >/dev/null
    if find /etc /usr -name "sanity-check*" | grep .; then exit 1; fi'
}

create_host() {
  remove_tree "$1"
  create_tree "$1" "$release"
  in_tree "$1" apt-get -qq update
}

step_package() {
  local host=$scratch/host packages
  in_tree "$tree" /src/scripts/package
  create_host "$host"
  cp "$tree"/src/build/packages/*.deb "$host/tmp"

  say "a login node"
  packages=("$host"/tmp/sanity-check_*.deb)
  install_in_tree "$host" "${packages[@]#"$host"}"
  in_tree "$host" bash -ec '
    sanity-check --version
    if ldconfig -p | grep -E "libmpi[.]|lib(open|cu)?blas"; then exit 1; fi'
  say "a compute node"
  packages=("$host"/tmp/*.deb)
  install_in_tree "$host" "${packages[@]#"$host"}" "${cluster_packages[@]}"
  first_job "$host" /usr
  purge_package "$host"
}

# portable_package END_OF_NAME
portable_package() {
  local files=("$checkout"/build/packages/sanity-check*"$1")
  [[ -f ${files[0]} ]] || die "build/packages has no *$1: run scripts/package --portable"
  echo "${files[0]}"
}

# As a site would, where the distribution's Slurm is too old. The source is Debian 12's.
# The test cluster's nodes share one MUNGE, which only a Slurm for several slurmds allows.
build_slurm() {
  [[ ! -d $tree/opt/slurm ]] || return 0
  say "building Slurm 22.05"
  echo "deb-src $(debian_mirror) bookworm main" >"$tree/etc/apt/sources.list.d/slurm.list"
  in_tree "$tree" apt-get -qq update
  install_in_tree "$tree" gcc libc6-dev make perl python3 libmunge-dev libpmix-dev libhwloc-dev bzip2 xz-utils
  # shellcheck disable=SC2016
  in_tree "$tree" bash -ec '
    cd "$(mktemp -d)"
    apt-get -qq source --download-only slurm-wlm/bookworm
    tar --extract --strip-components=1 --file slurm-wlm_*.orig.tar.gz
    ./configure --quiet --prefix=/opt/slurm --enable-multiple-slurmd --disable-static --disable-dependency-tracking \
      --with-pmix=/usr/lib/x86_64-linux-gnu/pmix2 CFLAGS=-O0 2>configure.log
    make --jobs="$(nproc)" install >/dev/null'
}

install_slurm() {
  if [[ $release == bullseye ]]; then
    build_slurm
    cp -a "$tree/opt/slurm" "$1/opt"
    install_in_tree "$1" munge iproute2 nftables python3-pytest libpmix-dev
  else
    install_in_tree "$1" "${cluster_packages[@]}" libpmix-dev
  fi
}

step_portable() {
  local host=$scratch/host deb tarball
  deb=$(portable_package portable_amd64.deb)
  tarball=$(portable_package .tar.gz)
  "$checkout/scripts/test-slow" tests/e2e/test_portable.py
  create_host "$host"
  cp "$deb" "$host/tmp/portable.deb"

  say "dpkg, with nothing installed for it"
  in_tree "$host" bash -ec 'dpkg --install /tmp/portable.deb >/dev/null; sanity-check run --checks=gemm --device=cpu'
  install_slurm "$host"
  first_job "$host" /usr

  say "with the site's MPI"
  install_in_tree "$host" gcc libopenmpi-dev
  in_tree "$host" bash -ec 'time /usr/share/sanity-check/mpi/build'
  first_job "$host" /usr
  purge_package "$host"

  say "the tarball"
  tar --extract --file="$tarball" --directory="$host/opt"
  first_job "$host" /opt/sanity-check
}

step_upgrade() {
  local host=$scratch/host commit commits portable new
  mapfile -t commits < <(cat "$checkout"/tests/releases/*/commit)
  portable=$(portable_package portable_amd64.deb)
  in_tree "$tree" env CMAKE_BUILD_TYPE=None /src/scripts/package
  for commit in "${commits[@]}"; do
    # shellcheck disable=SC2016
    in_tree "$tree" env CMAKE_BUILD_TYPE=None bash -ec '
      mkdir -p "/releases/$0"
      git -C /src archive "$0" | tar -x -C "/releases/$0"
      "/releases/$0/scripts/package"' "$commit"
    create_host "$host"
    install_slurm "$host"
    for new in "$tree/src/build/packages" "${portable%/*}"; do
      say "from $commit to the packages in $new"
      mkdir "$host"/srv/{old,new}-packages
      cp "$tree/releases/$commit"/build/packages/*.deb "$host/srv/old-packages"
      cp "$new"/*.deb "$host/srv/new-packages"
      run_harness "$host" /usr test_package_upgrade.py
      purge_package "$host"
      rm -r "$host"/srv/{old,new}-packages
    done
  done
}
