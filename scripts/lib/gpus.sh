# shellcheck shell=bash disable=SC2154  # cluster_dir is set in folder.sh, and checkout and build_dir by the script
# The nodes' GPUs: the machine's own, which they share, or else device files that stand in for four.

stand_in_count=4

# Prints the device that the nodes will share, or nothing.
find_gpu() {
  local devices=(/dev/nvidia[0-9]*)
  [[ -c ${devices[0]} ]] || return 0
  if [[ -x $build_dir/libexec/sanity-check/worker-cuda ]]; then
    echo "${devices[0]}"
  else
    say "leaving out ${devices[0]}: this build has no CUDA worker"
  fi
}

has_real_gpu() {
  [[ -s $cluster_dir/gpu ]]
}

# make_stand_ins USER    prints the files, as gres.conf has them, or nothing
# A cgroup tells devices apart by their numbers, so these are the last virtual consoles, which nothing else uses.
make_stand_ins() {
  local number file worker
  mkdir "$cluster_dir/dev"
  for ((number = 0; number < stand_in_count; number++)); do
    file=$cluster_dir/dev/nvidia$number
    if ! { mknod -m 600 "$file" c 4 $((60 + number)) && chown "$1" "$file" && : <"$file"; } 2>/dev/null; then
      say "the nodes have no stand-ins for GPUs, since $file cannot be made and opened"
      return
    fi
  done
  install -m 666 /dev/null "$cluster_dir/log/opened"
  if [[ -d $cluster_dir/libexec ]]; then
    for worker in worker collective; do
      install "$checkout/scripts/lib/stand-in-worker" "$cluster_dir/libexec/sanity-check/$worker-cuda"
    done
  fi
  echo "$cluster_dir/dev/nvidia[0-$((stand_in_count - 1))]"
}
