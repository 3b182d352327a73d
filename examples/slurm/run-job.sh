#!/bin/sh
# run-job.sh [SBATCH_OPTION]... SCRIPT
#
# Submits a job and looks after it. When a run of it fails, this asks `rackwake blame` why. If hosts are to blame, it
# drains them and requeues the job, which Slurm then starts on others. Any other failure ends it,
# unless Slurm has requeued the job by itself, as after a preemption.
#
# Run it on the operations host, which has the ledger, and in a directory that the job's hosts share. It stays outside
# the job for two reasons: a job dies with its first host, and a job cannot wait for its own host to become idle.
# Its user must be allowed to requeue the job, and rackwake to drain hosts.
set -eu

site=${SITE:-site.yaml}
ranks_per_host=${RANKS_PER_HOST:-8}
max_requeues=${MAX_REQUEUES:-3}
poll=${POLL_SECONDS:-10}

# The log and the flight recorder's dumps go to `current`, which becomes `run-N` when that run has failed.
logs=$(mktemp -d "$PWD/job.XXXXXX")
mkdir "$logs/current"
export NCCL_DEBUG=INFO TORCH_FR_DUMP_TEMP_FILE="$logs/current/trace_"
export TORCH_NCCL_DEBUG_INFO_TEMP_FILE="$TORCH_FR_DUMP_TEMP_FILE" # its name in older releases of PyTorch
job=$(sbatch --parsable --requeue --open-mode=append --output="$logs/current/slurm-%j.out" "$@")
job=${job%%;*}
echo "Job $job has its logs in $logs."

field() {
    printf '%s\n' "$shown" | tr ' ' '\n' | sed -n "s/^$1=//p" | head -n 1
}

# Sets $state and $nodes. When Slurm loses a host it requeues the job by itself, and that ends a run too.
await_end() {
    nodes='' silences=0
    while :; do
        if shown=$(scontrol --oneliner show job "$job"); then
            silences=0 state=$(field JobState)
            if [ "$(field Restarts)" -gt "$run" ]; then
                [ "$state" = COMPLETING ] || { state=REQUEUED; return; }
            else
                case $(field NodeList) in '' | '(null)') ;; *) nodes=$(field NodeList) ;; esac
                case $state in
                COMPLETED | FAILED | CANCELLED | TIMEOUT | NODE_FAIL | OUT_OF_MEMORY | PREEMPTED | BOOT_FAIL | DEADLINE) return ;;
                esac
            fi
        elif [ $((silences += 1)) -ge 30 ]; then
            echo "Slurm no longer tells of job $job." >&2
            exit 2
        fi
        sleep "$poll"
    done
}

give_up() {
    echo "$1" >&2
    [ "$state" != REQUEUED ] || scancel "$job"
    wait
    exit 1
}

blame() {
    rackwake blame "$failed" -f "$site" --job "$job" --ranks-per-host "$ranks_per_host" \
        ${nodes:+--hostfile "$failed.hosts"} "$@"
}

run=0
while :; do
    await_end
    [ "$state" != COMPLETED ] || break
    [ "$state" != CANCELLED ] || give_up "Job $job was cancelled."
    failed=$logs/run-$run
    mv "$logs/current" "$failed"
    mkdir "$logs/current"
    [ -z "$nodes" ] || scontrol show hostnames "$nodes" >"$failed.hosts"

    blame || :
    blame --json --drain --no-test --yes >"$failed.json" || [ $? -eq 1 ] ||
        give_up "Job $job could not be blamed, or its suspects could not be drained."
    verdict=$(sed -n 's/.*"verdict": *"\([a-z]*\)".*/\1/p' "$failed.json" | head -n 1)
    if [ "$verdict" = hardware ]; then
        # The burn-in takes long, and waits for the hosts to be idle. The job does not wait for it.
        blame --drain --yes >"$failed.tests" 2>&1 &
    elif [ "$state" != REQUEUED ]; then
        give_up "Job $job is not requeued, since the verdict is $verdict."
    fi
    [ "$run" -lt "$max_requeues" ] || give_up "Job $job has been requeued $run times, which is the limit."
    [ "$state" = REQUEUED ] || scontrol requeue "$job"
    run=$((run + 1))
    echo "Job $job is requeued."
done
echo "Job $job has completed."
wait
