# shellcheck shell=sh
# Runs the two ends of ib_write_bw or iperf3. Each end has a deadline of its own, so none outlives a crash for long.

# A home may be shared between hosts.
if [ "$(id -u)" = 0 ] && [ -w /run ]; then flows=/run; else flows=${HOME:?}/.cache; fi
flows=$flows/rackwake-flows-$(uname -n)

# The GPU whose place in the PCI tree has most in common with this adapter's, by CUDA's number in bus order.
nearest_gpu() {
    place=$(readlink -f "$1/device") index=0 best=0 nearest=''
    for gpu in /sys/bus/pci/drivers/nvidia/????:??:??.?; do
        [ -e "$gpu" ] || continue
        shared=$(readlink -f "$gpu") depth=0
        while [ -n "$shared" ] && [ "${place#"$shared"/}" = "$place" ]; do shared=${shared%/*}; done
        while [ -n "$shared" ]; do shared=${shared%/*} depth=$((depth + 1)); done
        if [ "$depth" -gt "$best" ]; then best=$depth nearest=$index; fi
        index=$((index + 1))
    done
    # Any two devices share /sys/devices.
    [ "$best" -le 2 ] || echo "gpu.${1##*/}=$nearest"
}

# The first GID of RoCE v2 that holds an IPv4 address.
routable_gid() {
    for type in "$1"/ports/1/gid_attrs/types/*; do
        if grep -qs 'RoCE v2' "$type" && grep -qs '^0000:0000:0000:0000:0000:ffff:' "$1/ports/1/gids/${type##*/}"; then
            echo "gid.${1##*/}=${type##*/}"
            return
        fi
    done
}

describe() {
    if command -v iperf3 >/dev/null; then echo iperf3=yes; fi
    if command -v ib_write_bw >/dev/null; then echo perftest=yes; fi
    if ib_write_bw --help 2>&1 | grep -q use_cuda; then echo cuda=yes; fi
    if grep -qsE '^(nvidia_peermem|nv_peer_mem) ' /proc/modules; then echo peermem=yes; fi
    for adapter in /sys/class/infiniband/*; do
        [ -e "$adapter" ] || continue
        nearest_gpu "$adapter"
        if grep -qsx Ethernet "$adapter/ports/1/link_layer"; then routable_gid "$adapter"; fi
    done
}

# launch NAME SECONDS COMMAND...: starts it detached. Its status file comes last.
launch() {
    mkdir -p "$flows" || return
    kept=$flows/$1 seconds=$2
    shift 2
    rm -f "$kept.status"
    # shellcheck disable=SC2016
    CUDA_DEVICE_ORDER=PCI_BUS_ID setsid sh -c 'timeout -k 2 "$@" >"$0.out" 2>"$0.err" & echo $! >"$0.pid"; wait $!; echo $? >"$0.status"' \
        "$kept" "$seconds" "$@" </dev/null >/dev/null 2>&1 3>&- &
}

# result NAME: waits for its end, and is as if it had just run.
result() {
    [ -d "$flows" ] || return 126
    while [ ! -s "$flows/$1.status" ]; do sleep 0.1; done
    cat "$flows/$1.out"
    cat "$flows/$1.err" >&2
    return "$(cat "$flows/$1.status")"
}

# listening NAME PORT: waits until the server listens, since no client tries twice. If it ends first, this is its result.
listening() {
    pattern=$(printf ':%04X [0:]* 0A' "$2")
    until grep -qs "$pattern" /proc/net/tcp /proc/net/tcp6; do
        if [ ! -d "$flows" ] || [ -s "$flows/$1.status" ]; then
            result "$1"
            return
        fi
        sleep 0.1
    done
    echo listening
}

# A process is ended only if it is still the one that was started.
stop_flows() {
    for pid_file in "$flows"/*.pid; do
        kept=${pid_file%.pid}
        read -r pid 2>/dev/null <"$pid_file" || continue
        if [ "$(readlink "/proc/$pid/fd/1")" = "$(readlink -f "$kept.out")" ] && kill "$pid"; then
            result "${kept##*/}" >/dev/null 2>&1
        fi
    done
    rm -rf "$flows"
    echo stopped
}
