# shellcheck shell=bash disable=SC2154  # namespace_prefix is set in hosts.sh
# Faults of the data network. Slurm's own traffic, on mgmt0, is left alone.

# slow_link NODE INTERFACE RATE    in both directions
slow_link() {
  local limit=(root tbf rate "$3" burst 256kb latency 50ms)
  tc -n "$namespace_prefix-$1" qdisc replace dev "$2" "${limit[@]}"
  tc -n "$namespace_prefix-login" qdisc replace dev "$1-$2" "${limit[@]}"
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
}
