# shellcheck shell=bash
# What the scripts say, always on standard error so that a command's own output stays clean.

say() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
  say "$@"
  exit 1
}

# Prints the comment at the top of the running script.
usage() {
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
}

bad_usage() {
  say "$@"
  usage >&2
  exit 2
}
