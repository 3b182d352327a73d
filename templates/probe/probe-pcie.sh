# shellcheck shell=sh

# Only the totals that are not 0.
aer_totals() {
    echo begin
    grep -sH '^TOTAL_ERR_[A-Z]* [1-9]' /sys/bus/pci/devices/*/aer_dev_*
    echo end
}

# acs_control DEVICE: follows the chain of extended capabilities in its config space, which starts at 0x100, to
# ACS (13). Without root that space ends at 64 bytes.
acs_control() {
    # shellcheck disable=SC2046
    set -- "${1##*/}" $(od -A n -v -t x4 "$1/config" 2>/dev/null)
    control=none offset=256 hops=0 header=0
    [ $# -gt 17 ] || control=unreadable
    while [ "$offset" -ge 256 ] && [ $((offset / 4 + 3)) -le $# ] && [ $((hops += 1)) -le 64 ]; do
        eval "header=0x\${$((offset / 4 + 2))}"
        if [ $((header & 0xffff)) = 13 ]; then
            eval "control=\${$((offset / 4 + 3))%????}"
            break
        fi
        offset=$((header >> 20 & 0xffc))
    done
    echo "$1 $control"
}

# The switch ports above GPUs and NICs. Upwards from a device, every other bridge is one.
acs_controls() (
    echo begin
    if grep -q -m 1 '^flags.* hypervisor' /proc/cpuinfo; then
        echo virtual
    else
        visited=
        for device in /sys/bus/pci/devices/*; do
            read -r class <"$device/class" || continue
            case $class in 0x02* | 0x03* | 0x12*) cd -P "$device/.." || continue ;; *) continue ;; esac
            port=$PWD
            while [ -e "$port/../config" ]; do
                case $visited in *" $port "*) break ;; esac
                visited="$visited $port "
                acs_control "$port"
                port=${port%/*/*}
            done
        done
    fi
    echo end
)

section counters-aer.txt aer_totals
section acs.txt acs_controls
