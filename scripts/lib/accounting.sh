# shellcheck shell=bash disable=SC2154  # cluster_dir is set in folder.sh
# The cluster's own slurmdbd and MariaDB, on its login host.

database_socket=$cluster_dir/database/socket

# Settings that the caller's own slurm.conf or slurmdbd.conf has are kept.
write_accounting_configuration() {
  local etc=$cluster_dir/etc setting settings=(
    AccountingStorageType=accounting_storage/slurmdbd
    AccountingStorageHost=login
    "AccountingStoragePass=$cluster_dir/run/munge.socket"
    AccountingStorageEnforce=associations
  )
  if grep -q '^GresTypes=gpu' "$etc/slurm.conf"; then settings+=(AccountingStorageTRES=gres/gpu); fi
  for setting in "${settings[@]}"; do
    grep -qi "^${setting%%=*}=" "$etc/slurm.conf" || echo "$setting" >>"$etc/slurm.conf"
  done
  cat >>"$etc/slurmdbd.conf" <<END

DbdHost=login
SlurmUser=root
AuthInfo=socket=$cluster_dir/run/munge.socket
PidFile=$cluster_dir/run/slurmdbd.pid
LogFile=$cluster_dir/log/slurmdbd.log
StorageType=accounting_storage/mysql
StorageUser=root
END
  chmod 600 "$etc/slurmdbd.conf"
}

# wait_until_ready DAEMON COMMAND...
wait_until_ready() {
  local name=$1 deadline=$((SECONDS + 90))
  shift
  until "$@" >/dev/null; do
    ((SECONDS < deadline)) || fail_with_logs "$name did not answer in 90 s"
    sleep 0.1
  done
}

# It has no port, and only root can reach its socket. Nothing in it has to outlive a crash, so it never waits for the disk.
start_database() {
  local folder=$cluster_dir/database
  local options=(--no-defaults --user=root --datadir="$folder/data" --tmpdir="$folder/tmp" --skip-networking
    --innodb-log-file-size=32M --innodb-use-native-aio=0 --innodb-flush-log-at-trx-commit=0 --debug-no-sync)
  install -d -m 700 "$folder" "$folder/tmp"
  start_daemon login mariadb-install-db "${options[@]}" --skip-test-db --skip-name-resolve
  # slurmdbd would make it, but some releases of libmariadb refuse every result on the connection that it then reuses.
  mkdir "$folder/data/slurm_acct_db"
  start_daemon login setsid --fork mariadbd "${options[@]}" --socket="$database_socket" --innodb-buffer-pool-size=1G \
    --innodb-lock-wait-timeout=900 --pid-file="$cluster_dir/run/mariadbd.pid" --log-error="$cluster_dir/log/mariadbd.log"
  wait_until_ready mariadbd grep -qs 'ready for connections' "$cluster_dir/log/mariadbd.log"
}

# start_accounting USER    before slurmctld, which enforces associations only if it can read them
start_accounting() {
  start_database
  start_daemon login env MYSQL_UNIX_PORT="$database_socket" slurmdbd
  # It makes its tables before it listens.
  wait_until_ready slurmdbd ask_slurm sacctmgr list cluster
  start_daemon login sacctmgr --immediate add cluster sanity
  start_daemon login sacctmgr --immediate add account lab
  start_daemon login sacctmgr --immediate add user "$1" Account=lab
}
