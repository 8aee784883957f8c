#!/bin/sh
# Restarts sanity-checkd after an upgrade if it is running, and stops it before a removal. It never starts one.
set -e
[ -d /run/systemd/system ] || exit 0
case $1 in
  configure) systemctl daemon-reload && systemctl try-restart sanity-checkd.service ;;
  remove) systemctl disable --now sanity-checkd.service ;;
esac || true
