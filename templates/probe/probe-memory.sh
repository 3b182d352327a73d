# shellcheck shell=sh

section meminfo.txt cat /proc/meminfo
section crash-size.txt cat /sys/kernel/kexec_crash_size
