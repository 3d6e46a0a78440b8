#!/usr/bin/env bash
# Start a one-node SLURM on loopback, and check that its plugin and an array give a local run's numbers.
# Needs root on Debian, and fairconn on PATH.
set -euo pipefail
if ! command -v slurmctld >/dev/null; then
    apt-get update -qq
    apt-get install -y -qq --no-install-recommends slurm-wlm munge
fi

scratch=$(mktemp -d)
host=$(hostname -s)
chmod 755 "$scratch"
cd "$scratch"
mkdir state spool munge
trap 'kill $(cat "$scratch"/*.pid) 2>/dev/null; sleep 1; rm -rf "$scratch"' EXIT
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$scratch/munge/socket
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
SlurmctldLogFile=$scratch/slurmctld.log
SlurmdLogFile=$scratch/slurmd.log
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000
PartitionName=test Nodes=ALL Default=YES
END
export SLURM_CONF=$scratch/slurm.conf
mungekey -c -k munge/key
munged --key-file "$scratch/munge/key" --socket "$scratch/munge/socket" --pid-file "$scratch/munged.pid" \
    --log-file "$scratch/munged.log" --seed-file "$scratch/munge/seed"
slurmctld
slurmd
for _ in $(seq 30); do sinfo -h | grep -q idle && break; sleep 1; done

fairconn-simulate cohort --people 6
fairconn-simulate matrices --people 200 --data connectomes
printf 'plugin: SLURM\nplugin_args: {sbatch_args: "-c 1"}\n' >slurm.yml
participant=(participant --atlases cohort/atlas-Simulated_dseg.nii.gz)
group=(group --connectomes matrices/connectomes.npz --targets signal gap --confounds age --families family
    --regionwise --compare group B A)

fairconn cohort local "${participant[@]}"
fairconn matrices local "${group[@]}"
fairconn cohort plugin "${participant[@]}" --use-plugin slurm.yml
fairconn matrices plugin "${group[@]}" --use-plugin slurm.yml
sbatch --wait --array=1-6 --wrap "fairconn cohort array ${participant[*]} --participant-label 00\$SLURM_ARRAY_TASK_ID"

same() { (cd local && find $2 -name '*.tsv') | while read -r file; do cmp "local/$file" "$1/$file"; done; }
same plugin 'sub-* group'
same array 'sub-*'
blocks=$(scontrol show jobs | grep -c 'JobName=fit_')
[ "$blocks" -gt 2 ]

truncate -s 2000 cohort/sub-003/func/*.nii.gz
if fairconn cohort broken "${participant[@]}" --use-plugin slurm.yml 2>errors; then exit 1; fi
grep 'sub-003.*truncated' errors
[ -e broken/sub-004.html ]
if sbatch --wait --array=3 --wrap "fairconn cohort broken ${participant[*]} --participant-label 003"; then exit 1; fi
echo "SLURM gave the local numbers by plugin ($blocks fitting jobs) and by array, and a failed job failed."
