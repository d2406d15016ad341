# shellcheck shell=bash disable=SC2154
# Slurm on three hosts, as at a real site. `services` reads this file.
#
# Each host has its own network, name and /tmp. All mount one folder, `shared`, with a cache of their own that is up
# to three seconds behind, as on NFS. Outside the hosts, the same path is the folder itself.

install_slurm-hosts() {
  install_slurm
  need ip iproute2
  need bindfs bindfs
}

# Containers often refuse namespaces or FUSE.
can_make_hosts() {
  mkdir "$dir/probe"
  # shellcheck disable=SC2016
  unshare --net --mount --uts --propagation private sh -ec \
    'ip link add br0 type bridge; ip link add type veth; bindfs "$1" "$1"; umount "$1"' sh "$dir/probe"
}

pid_of() {
  cut -d' ' -f1 "$dir/$1.process"
}

# on HOST COMMAND...
on() {
  nsenter --target "$(pid_of "$1")" --net --mount --uts "${@:2}"
}

# launch_on HOST NAME COMMAND...
launch_on() {
  launch "$2" nsenter --target "$(pid_of "$1")" --net --mount --uts "${@:3}"
}

make_host() {
  local tmp=$dir/$1/tmp
  mkdir -p "$tmp"
  chmod 1777 "$tmp"
  # An idle process holds the namespaces. `ip netns exec` would hide the cgroups from slurmd.
  launch "$1" unshare --net --mount --uts --propagation private sh -c "hostname $1 && exec sleep infinity"
  await is_named "$1"
  on "$1" ip link set lo up
  on "$1" mount --bind "$dir/hosts" /etc/hosts
  on "$1" mount --bind "$dir/shared" "$dir/backing"
  if [[ $dir == /tmp/* ]]; then
    mkdir -p "$tmp${dir#/tmp}"
    on "$1" mount --rbind "$dir" "$tmp${dir#/tmp}"
  fi
  on "$1" mount --rbind "$tmp" /tmp
  launch_on "$1" "$1-bindfs" bindfs -f -o attr_timeout=3,entry_timeout=3,negative_timeout=3 "$dir/backing" "$dir/shared"
  await on "$1" findmnt --types fuse --mountpoint "$dir/shared"
}

is_named() {
  [[ $(on "$1" hostname) == "$1" ]]
}

start_slurm-hosts() {
  local host number
  if ! can_make_hosts; then
    echo "services: this machine refuses a namespace or a mount, so there is no slurm-hosts" >&2
    return
  fi
  mkdir "$dir"/{shared,backing}
  printf '%s\n' '127.0.0.1 localhost' '10.77.0.10 head' '10.77.0.1 node1' '10.77.0.2 node2' >"$dir/hosts"
  for host in head node1 node2; do make_host $host; done
  on head ip link add br0 type bridge
  on head ip address add 10.77.0.10/24 dev br0
  on head ip link set br0 up
  for number in 1 2; do
    on head ip link add node$number up master br0 type veth peer name eth0 netns "$(pid_of node$number)"
    on node$number ip address add 10.77.0.$number/24 dev eth0
    on node$number ip link set eth0 up
  done
  configure_slurm <<END
SlurmctldHost=head(10.77.0.10)
NodeName=node[1-2] NodeAddr=10.77.0.[1-2] CPUs=2 RealMemory=4096
END
  cat >"$dir/on-head" <<END
#!/bin/sh
exec nsenter --target $(pid_of head) --net --mount --uts env --chdir="\$PWD" TMPDIR=/tmp SLURM_CONF='$dir/slurm.conf' "\$@"
END
  chmod +x "$dir/on-head"
  launch_on head slurmctld slurmctld -D -f "$dir/slurm.conf"
  for host in node1 node2; do launch_on $host $host-slurmd env SLURM_CONF="$dir/slurm.conf" slurmd -D; done
  await both_nodes_idle env --chdir=/ "$dir/on-head"
  export_later STREAMRUN_TEST_HOSTS="$dir"
}

before_stopping_slurm-hosts() {
  cancel_slurm_jobs env --chdir=/ "$dir/on-head"
}
