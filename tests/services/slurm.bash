# shellcheck shell=bash disable=SC2154
# Slurm with two nodes. `services` reads this file.

install_slurm() {
  need munged munge
  need slurmctld slurmctld
  need slurmd slurmd
  need sbatch slurm-client
}

# Writes slurm.conf, with the controller and the nodes from stdin, and starts munged.
configure_slurm() {
  local user
  user=$(id -un)
  mkdir -p "$dir"/{controller,node1,node2}
  (umask 077 && head -c 128 /dev/urandom >"$dir/munge.key")
  cat >"$dir/slurm.conf" <<END
ClusterName=streamrun
SlurmUser=$user
SlurmdUser=$user
AuthInfo=socket=$dir/munge.socket
StateSaveLocation=$dir/controller
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdSpoolDir=$dir/%n
SlurmdPidFile=$dir/%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
KillWait=5
MaxArraySize=50
$(cat)
PartitionName=main Nodes=ALL Default=YES State=UP
END
  launch munged munged --foreground --force --key-file="$dir/munge.key" --socket="$dir/munge.socket" \
    --pid-file="$dir/munged.pid" --seed-file="$dir/munge.seed"
  await munge --no-input --socket="$dir/munge.socket"
}

start_slurm() {
  local controller node1 node2
  take_ports controller node1 node2
  configure_slurm <<END
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=$controller
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
NodeName=node1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=$node1 CPUs=2 RealMemory=4096
NodeName=node2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=$node2 CPUs=2 RealMemory=4096
END
  local -x SLURM_CONF=$dir/slurm.conf
  launch slurmctld slurmctld -D
  launch node1 slurmd -D -N node1
  launch node2 slurmd -D -N node2
  await both_nodes_idle
  export_later SLURM_CONF="$SLURM_CONF"
}

before_stopping_slurm() {
  cancel_slurm_jobs env SLURM_CONF="$dir/slurm.conf"
}

# The arguments of these two are put before Slurm's commands.

both_nodes_idle() {
  [[ $("$@" sinfo --noheader --format='%D %t') == '2 idle' ]]
}

# Job steps leave slurmd's family, so Slurm has to end them.
cancel_slurm_jobs() {
  local deadline=$((SECONDS + 20))
  "$@" scancel --partition=main || return 0
  while [[ -n $("$@" squeue --noheader) ]] && ((SECONDS < deadline)); do sleep 0.2; done
}
