# shellcheck shell=sh
# Runs mpirun for `test nccl`, and ends what it has left.

# Some rented clusters have no user but root.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

# Returns at the deadline, when its pipe's reader has gone, or when rackwake's connection has. Only a write shows
# either of those.
hold_leash() {
    while [ "$(date +%s)" -lt "$1" ] && printf . && printf ' ' >&5; do sleep 0.3; done
}

leashed() {
    deadline=$1
    shift
    hold_leash "$deadline" 2>/dev/null | "$@" 5>&-
}

# run_leashed SECONDS SUPERVISED_COMMAND...
run_leashed() {
    began=$(date +%s) seconds=$1
    shift
    section nccl.txt leashed "$((began + seconds + 1))" "$@" 5>&2
    section time.txt echo "seconds=$(($(date +%s) - began))"
}

# end_ranks NAME=VALUE: kills the processes that have this in their environment.
end_ranks() {
    for pid in $(grep -lszxF "$1" /proc/[0-9]*/environ | tr -dc '0-9\n'); do kill -KILL "$pid"; done
    echo ended
}
