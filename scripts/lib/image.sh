# shellcheck shell=bash disable=SC2154  # checkout, codename and folder are set by the script
# The guests' disk: our packages, built in one Debian tree and installed in a second.

guest_packages=(linux-image-amd64 initramfs-tools zstd systemd-sysv dbus procps iproute2 nftables ibverbs-providers
  python3 munge slurmctld slurmd slurmdbd mariadb-server)

# At its own size the CPU's gemm takes minutes under emulation, and no setting changes that size.
shrink_gemm() {
  local file=$1/src/probes/checks/compute/gemm_cpu.cpp
  sed -i -E 's/^(constexpr int size = )[0-9]+;/\164;/' "$file"
  grep -qx 'constexpr int size = 64;' "$file" || die "found no size to change in $file"
  # The time of this change would otherwise make every run compile the file again.
  if cmp -s "$file" "$1/tmp/gemm_cpu.cpp"; then touch -r "$1/tmp/gemm_cpu.cpp" "$file"; else cp -p "$file" "$1/tmp"; fi
}

build_packages() {
  local tree=$folder/build
  [[ -d $tree/usr ]] || create_tree "$tree" "$codename"
  clone_into_tree "$tree" "$checkout"
  say "building the packages of $(in_tree "$tree" git -C /src rev-parse --short HEAD) on $codename"
  shrink_gemm "$tree"
  # Unoptimised, since the build takes longer than all that the programs do in the guests.
  in_tree "$tree" env CMAKE_BUILD_TYPE=None /src/scripts/package
}

# mmdebstrap installs these itself, since in_tree would let systemd's scripts change this machine's /dev.
create_guest_tree() {
  local tree=$folder/guest.new unused options=("--include=${guest_packages[*]}")
  for unused in sound drivers/{gpu,media,net/ethernet,net/wireless}; do
    options+=("--dpkgopt=path-exclude=*/lib/modules/*/kernel/$unused/*")
  done
  remove_tree "$tree"
  # shellcheck disable=SC2016  # the hook's argument
  create_tree "$tree" "$codename" "${options[@]}" --essential-hook='
    mkdir -p "$1/etc/initramfs-tools/conf.d" "$1/usr/share/initramfs-tools/modules.d"
    echo MODULES=list >"$1/etc/initramfs-tools/conf.d/small"
    printf "%s\n" virtio_pci virtio_blk ext4 >"$1/usr/share/initramfs-tools/modules.d/disk"'
  in_tree "$tree" apt-get -qq update
  mv "$tree" "$folder/guest"
}

make_image() {
  local tree=$folder/guest packages
  [[ -d $tree ]] || create_guest_tree
  remove_tree "$tree/root/rig"
  cp -R "$checkout/scripts/vm" "$tree/root/rig"
  cp "$folder"/build/src/build/packages/*.deb "$tree/root/rig"
  packages=("$tree"/root/rig/*.deb)
  install_in_tree "$tree" --reinstall "${packages[@]#"$tree"}"
  in_tree "$tree" /root/rig/install
  rm -f "$folder/disk.raw"
  mke2fs -q -t ext4 -O ^has_journal -d "$tree" "$folder/disk.raw" 4G >/dev/null
}
