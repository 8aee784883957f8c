# shellcheck shell=bash disable=SC2154  # checkout and folder are set by the script
# The running guests. Their two networks are bridges in a namespace that has no way to the machine's own network.

nodes=(n1 n2 n3)
controller=n3
namespace=sanity-vm-$(printf %s "$folder" | sha256sum | cut -c1-8)

in_network() {
  nsenter --net="/run/netns/$namespace" "$@"
}

# run_on NODE COMMAND...
run_on() {
  in_network "$checkout/scripts/vm/run_on.py" "$@"
}

run_on_all() {
  printf '%s\n' "${nodes[@]}" | in_network xargs -P 0 -I NODE "$checkout/scripts/vm/run_on.py" NODE "$@"
}

guests_are_up() {
  [[ -e /run/netns/$namespace ]]
}

create_network() {
  local bridge node
  ip netns add "$namespace"
  ip -n "$namespace" link set lo up
  for bridge in mgmt data; do
    ip -n "$namespace" link add name "$bridge" up type bridge
    for node in "${nodes[@]}"; do
      ip -n "$namespace" tuntap add "$node-$bridge" mode tap
      ip -n "$namespace" link set "$node-$bridge" master "$bridge" up
    done
  done
  ip -n "$namespace" address add 10.77.0.254/24 dev mgmt
}

# What every guest sees as /site.
create_site() {
  rm -rf "$folder/site"
  mkdir -p "$folder"/site/{etc/sanity-check.conf.d,shared}
  install -d -o 1000 -g 1000 "$folder/site/home"
  install -d -m 1777 "$folder/site/log"
}

# With a thread for each CPU, one boot in two hangs.
boot() {
  local node=$1 tree=$folder/guest
  local options=(root=/dev/vda rw fsck.mode=skip console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests
    net.ifnames=0 "systemd.hostname=$node" systemd.default_timeout_start_sec=900)
  qemu-img create -q -f qcow2 -F raw -b "$folder/disk.raw" "$folder/$node.qcow2"
  in_network qemu-system-x86_64 -daemonize -nodefaults -display none -no-reboot -pidfile "$folder/$node.pid" \
    -machine q35 -accel tcg,thread=single -cpu Nehalem -smp 2,cores=2 -m 2G \
    -kernel "$tree/$(readlink "$tree/vmlinuz")" -initrd "$tree/$(readlink "$tree/initrd.img")" \
    -append "${options[*]}" \
    -serial "file:$folder/site/log/$node.console" \
    -drive "file=$folder/$node.qcow2,if=virtio,cache=unsafe" \
    -virtfs "local,path=$folder/site,mount_tag=site,security_model=passthrough" \
    -device virtio-rng-pci \
    -netdev "tap,id=mgmt,ifname=$node-mgmt,script=no,downscript=no" \
    -device "virtio-net-pci,netdev=mgmt,romfile=,mac=52:54:00:00:00:0${node#n}" \
    -netdev "tap,id=data,ifname=$node-data,script=no,downscript=no" \
    -device "virtio-net-pci,netdev=data,romfile=,mac=52:54:00:00:01:0${node#n}"
}

# wait_for WHAT COMMAND...
wait_for() {
  local what=$1 deadline=$((SECONDS + 900)) node
  shift
  until "$@" &>/dev/null; do
    for node in "${nodes[@]}"; do
      kill -0 "$(<"$folder/$node.pid")" || die "$node has stopped; see $folder/site/log"
    done
    ((SECONDS < deadline)) || die "gave up waiting for $what; see $folder/site/log"
    sleep 3
  done
}

nodes_are_idle() {
  [[ $(run_on "$controller" sinfo --noheader --format='%D %t') == "${#nodes[@]} idle" ]]
}

start_guests() {
  local node
  create_network
  create_site
  for node in "${nodes[@]}"; do boot "$node"; done
  for node in "${nodes[@]}"; do wait_for "$node to boot" run_on "$node" true; done
  run_on_all /root/rig/prepare-node
  run_on "$controller" /root/rig/start-controller
  run_on_all systemctl start slurmd
  wait_for "idle nodes" nodes_are_idle
}

# kill_guest NODE    as a power cut would
kill_guest() {
  local file=$folder/$1.pid
  while [[ -f $file ]] && grep -qxFf "$file" <(ip netns pids "$namespace"); do
    kill -KILL "$(<"$file")"
    sleep 0.2
  done
}

# boot_again NODE    from a fresh disk
boot_again() {
  kill_guest "$1"
  boot "$1"
  wait_for "$1 to boot" run_on "$1" true
  run_on "$1" /root/rig/prepare-node
  run_on "$1" systemctl start slurmd
}

stop_guests() {
  guests_are_up || return 0
  ip netns pids "$namespace" | xargs -r kill -KILL
  ip netns delete "$namespace"
  rm -f "$folder"/n?.{qcow2,pid}
}
