# shellcheck shell=sh
# This part runs on every host, so it also reads what hosts are compared by.

system_facts() {
    echo begin
    grep -sH '' /proc/sys/kernel/osrelease /sys/class/dmi/id/bios_version /sys/devices/system/cpu/online \
        /sys/kernel/kexec_crash_size /sys/class/dmi/id/product_name
    grep -sH -m 1 -E '^(model name|MemTotal|PRETTY_NAME)' /proc/cpuinfo /proc/meminfo /etc/os-release
    echo end
}

section system.txt system_facts
