# shellcheck shell=sh
# Runs its arguments in a session of their own, with stderr on stdout, and ends with their status.
# Its stdin is a leash: when that closes, for whatever reason, all processes of the session are ended. So are those
# that the command leaves behind. They get SIGTERM once, since mpirun takes a second as a call to skip its clean-up.

members() {
    grep -lsE "\) [^Z] [0-9]+ [0-9]+ $1 [^)]*\$" /proc/[0-9]*/stat | tr -dc '0-9\n'
}

# shellcheck disable=SC2086
end_session() {
    pids=$(members "$1") tries=0
    [ -z "$pids" ] || kill -TERM $pids
    while [ -n "$pids" ] && [ "$tries" -lt 30 ]; do
        sleep 0.2
        pids=$(members "$1") tries=$((tries + 1))
        [ -z "$pids" ] || [ "$tries" -lt 25 ] || kill -KILL $pids
    done
}

exec 3<&0 4>&1 2>/dev/null
{
    # shellcheck disable=SC2016
    setsid -w sh -c 'echo $$; exec "$@" >&4 2>&4 4>&-' sh "$@" </dev/null 3<&-
    echo "$?"
} | {
    read -r session || { echo 'setsid could not be run' >&4; exit 127; }
    { read -r _ <&3; trap '' TERM; end_session "$session"; } 4>&- &
    read -r status
    kill "$!"
    wait
    end_session "$session"
    exit "$status"
}
