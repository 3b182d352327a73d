# shellcheck shell=sh disable=SC2154
# A host's part in `test storage`. rackwake sets `directory`, `name`, `jobs` and `seed` above it, saves it in a private
# local directory, and calls it there with the name of a function.
#
# Whatever touches the storage is a detached job, so a mount that hangs holds no connection. Each call renews a lease.
# When the lease runs out, the keeper ends the job and removes this host's files.
kept=${0%/*}
: "${directory:?}" "${name:?}"

read_clock() {
    read -r uptime _ </proc/uptime
}

is_alive() {
    read -r pid 2>/dev/null <"$kept/$1.pid" && grep -qsF "$0" "/proc/$pid/cmdline"
}

stop() {
    if is_alive "$1"; then kill -s KILL -- "-$pid"; fi
    rm -f "$kept/$1.pid"
}

# detach ROLE FUNCTION...: runs it in a session of its own, and returns once it can be stopped.
detach() {
    setsid sh "$0" play "$@" </dev/null >/dev/null 2>&1 3>&- &
    while [ ! -s "$kept/$1.pid" ] && [ -e "/proc/$!" ]; do sleep 0.02; done
}

play() {
    echo $$ >"$kept/$1.pid" && shift && "$@"
}

# await SECONDS COMMAND...: waits until it succeeds.
await() {
    ticks=$(($1 * 10))
    shift
    until "$@"; do
        [ $((ticks -= 1)) -ge 0 ] || return 1
        sleep 0.1
    done
}

# The calls.

set_lease() {
    read_clock
    echo $((${uptime%.*} + $1)) >"$kept/lease.new" && mv "$kept/lease.new" "$kept/lease"
}

open() {
    set_lease "$1" && { is_alive keeper || detach keeper keep; }
}

renew() {
    is_alive keeper && set_lease "$1"
}

has_ended() {
    [ -s "$kept/$1/status" ] || ! is_alive job
}

# run LEASE NUMBER SECONDS FUNCTION...: begins that job unless it has begun, and waits so long for its end.
run() {
    renew "$1" || return
    number=$2 seconds=$3
    shift 3
    if mkdir "$kept/$number" 2>/dev/null; then
        stop job
        detach job work "$kept/$number" "$@"
    fi
    if await "$seconds" has_ended "$number"; then
        cat "$kept/$number/facts" "$kept/$number/status"
    else
        echo status=running
    fi
}

show() {
    head -c 100000 "$kept/$1/$2"
}

# close SECONDS: the removal goes on in the background if it takes longer.
close() {
    stop keeper
    detach remover leave remove_all
    await "$1" test ! -e "$kept"
}

# The keeper.

keep() {
    while read -r lease <"$kept/lease" && read_clock && [ "${uptime%.*}" -le "$lease" ]; do sleep 1; done
    leave remove_own
}

leave() {
    stop job
    "$1"
    rm -rf "$kept"
}

# NFS keeps a removed file for as long as a dying process has it open, and other hosts are removing too.
remove() {
    for pause in 0 0.2 1 2; do
        sleep "$pause"
        rm -rf "$1" && return
    done
}

# The test may be going on without this host. The last one to leave removes the directory.
remove_own() {
    remove "$directory/$name"
    [ "$(ls -A "$directory")" != .first ] || rm -f "$directory/.first"
    rmdir "$directory"
}

# The jobs. Each prints key=value lines.

work() {
    out=$1
    shift
    "$@" >"$out/facts" 2>>"$out/errors.txt"
    echo "status=$?" >"$out/status"
}

# cd does not say why it fails. fio is given only relative names, since it splits a path at each colon.
enter() {
    said=$(stat "$1/." 2>&1) && cd "$1" && return
    printf 'cannot enter %s: %s\n' "$1" "${said##*: }" >&2
    return 1
}

# Only one host can create .first in a directory, so the hosts that read the same name there share it.
join() {
    enter "${directory%/*}" || return
    echo "mount=$(findmnt -n -o FSTYPE,SOURCE,TARGET -T . 2>/dev/null | tail -n 1 | tr -s ' ')"
    stat -f -c 'free_blocks=%a' . && stat -f -c 'block_size=%S' . || return
    mkdir -m 700 "$directory" 2>/dev/null || mkdir -p "$directory" || return
    mkdir -p "$directory/$name" || return
    if (set -C && echo "$name" >"$directory/.first") 2>/dev/null; then
        timeout 2 find . -maxdepth 1 -name 'rackwake-test-????????????' ! -name "${directory##*/}" -printf 'leftover=%f\n'
    fi
    if ! await 10 grep -qs . "$directory/.first"; then
        echo "$name" >>"$directory/.first" || return
    fi
    echo "first=$(head -n 1 "$directory/.first")"
}

# load DIRECTION SECONDS OPTION...
load() {
    direction=$1 seconds=$2
    shift 2
    read -r engine direct <"$kept/mode" || return
    fio --output-format=json --thread --group_reporting --bs=1M --iodepth=8 --verify_state_save=0 \
        "--ioengine=$engine" "--direct=$direct" "--rw=$direction" "--runtime=$seconds" "$@" >"$out/$direction.json"
    status=$?
    echo "$direction=$status"
    return "$status"
}

# write_files STEM MIB SECONDS: one file of that size for each of fio's jobs.
write_files() {
    stem=$1 size=$2 seconds=$3
    set --
    for job in $(seq "$jobs"); do set -- "$@" --name=write "--filename=$stem.$job"; done
    load write "$seconds" "--size=${size}M" --end_fsync=1 --fallocate=none --create_on_open=1 \
        --verify=crc32c --do_verify=0 "--randseed=$seed" "$@"
}

# read_files STEM SECONDS [OPTION...]
read_files() {
    stem=$1 seconds=$2 has_files=
    shift 2
    for file in "$stem".*; do
        [ ! -s "$file" ] || { set -- "$@" --name=read "--filename=$file" && has_files=yes; }
    done
    [ -n "$has_files" ] || { echo "$PWD/$stem.1: No such file or directory" >&2 && return 1; }
    load read "$seconds" --readonly --allow_file_create=0 --invalidate=1 "$@"
}

# alone MIB SECONDS
alone() {
    enter "$directory/$name" && rm -f alone.* && write_files alone "$1" "$2" && read_files alone "$2" || return
    rm -f alone.*
}

# A small run, which settles on the first way of doing I/O that fio and the file system accept.
trial() {
    for mode in 'libaio 1' 'psync 1' 'psync 0'; do
        echo "$mode" >"$kept/mode"
        : >"$out/errors.txt"
        alone 1 "$1" >"$out/trial"
        status=$?
        if [ "$status" = 0 ] || ! grep -qsiE 'O_DIRECT|Invalid argument|not (loadable|implemented|supported)|io_queue_init' \
            "$out/errors.txt" "$out"/*.json; then
            break
        fi
    done
    cat "$out/trial"
    echo "direct=${mode#* }"
    return "$status"
}

# checkpoint UPTIME MIB SECONDS: begins when this host has been up for so long.
checkpoint() {
    enter "$directory/$name" && rm -f checkpoint.* || return
    sleep "$(awk -v at="$1" '{ printf "%.2f", (at > $1 ? at - $1 : 0) }' /proc/uptime)"
    read_clock
    echo "started=$uptime"
    write_files checkpoint "$2" "$3"
}

# read_back WRITER SECONDS
read_back() {
    enter "$directory/$1" && read_files checkpoint "$2" --verify=crc32c --verify_fatal=1
}

remove_all() {
    cd / && remove "$directory/$name" && remove "$directory"
}

"$@"
