# shellcheck shell=bash disable=SC2154  # namespace_prefix is set in hosts.sh, and cluster_dir by the script
# Faults of the data network. Slurm's own traffic, on mgmt0, is left alone.

# limit_link NODE INTERFACE RATE    in both directions
limit_link() {
  local limit=(root tbf rate "$3" burst 256kb latency 50ms)
  tc -n "$namespace_prefix-$1" qdisc replace dev "$2" "${limit[@]}"
  tc -n "$namespace_prefix-login" qdisc replace dev "$1-$2" "${limit[@]}"
}

# slow_link NODE INTERFACE
slow_link() {
  # A GPU's messages are larger.
  if has_real_gpu; then limit_link "$@" 800mbit; else limit_link "$@" 150mbit; fi
}

# Without a rate of its own, a link is as fast as the cores happen to be, and healthy pairs differ tenfold on a busy machine.
# pace_links NODE
pace_links() {
  local interface
  if has_real_gpu; then return; fi
  for interface in "${data_interfaces[@]}"; do limit_link "$1" "$interface" 1500mbit; done
}

# cut_link NODE INTERFACE    packets vanish, so peers wait instead of being refused
cut_link() {
  nsenter --net="/run/netns/$namespace_prefix-$1" nft -f - <<END
table inet cut {
  chain input { type filter hook input priority 0; iifname "$2" drop; }
  chain output { type filter hook postrouting priority 0; oifname "$2" drop; }
}
END
}

# mend_links NODE
mend_links() {
  local interface
  for interface in "${data_interfaces[@]}"; do
    tc -n "$namespace_prefix-$1" qdisc delete dev "$interface" root 2>/dev/null || true
    tc -n "$namespace_prefix-login" qdisc delete dev "$1-$interface" root 2>/dev/null || true
  done
  nsenter --net="/run/netns/$namespace_prefix-$1" nft delete table inet cut 2>/dev/null || true
  pace_links "$1"
}
