# shellcheck shell=bash
# Installing Debian and Ubuntu packages without disturbing what the machine already runs.

is_installed() {
  [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]
}

# apt upgrades the installed parts of Slurm to match a part that it adds.
refuse_to_upgrade_slurm() {
  local upgraded
  upgraded=$(apt-get --simulate --no-install-recommends install "$@" |
    awk '$1 == "Inst" && $2 ~ /slurm|munge/ && $2 !~ /^libmunge/ && $3 ~ /^\[/ { printf " %s", $2 }')
  [[ -z $upgraded ]] || die "that would upgrade this machine's$upgraded; if you agree, run: apt-get install $*"
}

# apt_install PACKAGE...    as root
apt_install() {
  local policy=/usr/sbin/policy-rc.d
  # Packages start their services as they are installed, unless this program refuses.
  if [[ ! -e $policy ]]; then
    trap 'rm -f /usr/sbin/policy-rc.d' EXIT
    printf '#!/bin/sh\nexit 101\n' >"$policy"
    chmod 755 "$policy"
  fi
  DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
    apt-get -qq -y -o DPkg::Lock::Timeout=300 --no-install-recommends --no-remove --no-upgrade install "$@"
}

# disable_services UNIT...    as root; they would otherwise start at the next boot
disable_services() {
  if (($#)) && command -v systemctl >/dev/null; then systemctl --quiet disable "$@" || true; fi
}
