# shellcheck shell=bash disable=SC2154  # cluster_dir is set in folder.sh
# sanity-check's configuration on the cluster, fault drills included.

# write_settings GPU_DEVICE SITE_FILE    either may be empty
write_settings() {
  local gpu=$1 site_file=$2 list
  local environment=(OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1 "OMPI_MCA_btl=self,tcp"
    OMPI_MCA_orte_tmpdir_base=/dev/shm)
  if [[ -n $gpu ]]; then
    environment+=(NCCL_NET=Socket ${LD_LIBRARY_PATH:+"LD_LIBRARY_PATH=$LD_LIBRARY_PATH"})
  fi
  printf -v list '"%s", ' "${environment[@]}"

  cat >"$cluster_dir/etc/sanity-check.conf" <<END
state_dir = "$cluster_dir/state";
shared_dir = "$cluster_dir/shared";
turn_lock = "$cluster_dir/turn.lock";
limits = { hang_timeout = "6s"; collective_hang_timeout = "10s"; pair_hang_timeout = "8s"; };
# The nodes share a few cores, so healthy pairs differ far more than on a real network.
network = { interface = "data0"; rails = ["data0", "data1"]; tolerance_percent = 75; };
environment = [${list%, }];
policy = { mode = "enforce"; };
END
  if [[ -n $site_file ]]; then
    cat -- "$site_file" >"$cluster_dir/etc/sanity-check.conf.d/50-site.conf"
  fi
}

# What the cluster itself needs becomes a drop-in, which is read once there is a main file.
leave_main_file_to_site() {
  grep -v '^policy' "$cluster_dir/etc/sanity-check.conf" >"$cluster_dir/etc/sanity-check.conf.d/10-cluster.conf"
  rm "$cluster_dir/etc/sanity-check.conf"
}

# set_drill NODE KIND STAGE    an empty stage means every stage
set_drill() {
  local node=$1 kind=$2 stage=$3 entries file=$cluster_dir/etc/sanity-check.conf.d/90-drills.conf
  if [[ $kind == none ]]; then
    rm -f "$cluster_dir/drills/$node"
  else
    echo "{ node = \"$node\"; fault = \"$kind\"; ${stage:+stage = \"$stage\"; }}" >"$cluster_dir/drills/$node"
  fi

  entries=$(find "$cluster_dir/drills" -type f -exec cat {} + | sort | paste -sd,)
  if [[ -z $entries ]]; then
    rm -f "$file"
  else
    # By rename, because a job may be reading it.
    echo "drills = ( $entries );" >"$file.new"
    mv "$file.new" "$file"
  fi
}
