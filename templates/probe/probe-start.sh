# shellcheck shell=sh
# Goes before the probe's other parts.

# within SECONDS PROGRAM...: like timeout, but it also returns (with 124) when the program is stuck in the kernel,
# where no signal reaches it. The program holds none of the connection's descriptors.
within() {
    within_limit=$1
    shift
    within_kept=$(mktemp -d -p /dev/shm) || return
    # A new shell, since a subshell keeps copies of the descriptors that it redirects.
    {
        # shellcheck disable=SC2016
        sh -c 'kept=$1; shift; timeout -k 1 "$@" >"$kept/out" 2>"$kept/err"; echo $? >"$kept/status"; echo' \
            sh "$within_kept" "$within_limit" "$@" </dev/null 2>/dev/null 3>&- &
    } | timeout $((within_limit + 2)) head -n 1 >/dev/null
    cat "$within_kept/out"
    cat "$within_kept/err" >&2
    within_status=$(cat "$within_kept/status" 2>/dev/null) || within_status=124
    rm -rf "$within_kept"
    [ "$within_status" != 137 ] || within_status=124
    return "$within_status"
}

# own_check SECONDS SCRIPT: runs a check of the site's by its #! line, or else by sh.
own_check() {
    own_file=$(mktemp -p /dev/shm) && printf '%s\n' "$2" >"$own_file" || return 3
    own_runner=$(sed -n '1s/^#! *//p' "$own_file")
    # shellcheck disable=SC2086
    within "$1" ${own_runner:-sh} "$own_file"
    own_status=$?
    rm -f "$own_file"
    return "$own_status"
}

# Counters mean something only within one boot.
this_boot() {
    read -r boot_id </proc/sys/kernel/random/boot_id
    read -r uptime _ </proc/uptime
    printf 'id=%s\nuptime=%s\nuid=%s\n' "$boot_id" "$uptime" "$(id -u)"
}

section boot.txt this_boot
