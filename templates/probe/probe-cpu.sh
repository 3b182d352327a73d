# shellcheck shell=sh

# Idle cores are slow, so where the profile gives a frequency one core is kept busy while they are read.
cpu_frequencies() {
    echo begin
    set -- /sys/devices/system/cpu
    grep -sH '' "$1"/cpu[0-9]*/cpufreq/scaling_governor "$1"/cpu[0-9]*/cpufreq/scaling_max_freq \
        "$1"/cpu[0-9]*/cpufreq/cpuinfo_max_freq "$1"/cpu[0-9]*/cpufreq/scaling_available_frequencies \
        "$1/intel_pstate/no_turbo"
    if [ -n "${expect_cpu_frequency-}" ]; then
        timeout 0.5 sh -c 'while :; do :; done' &
        sleep 0.3
        grep -H '^cpu MHz' /proc/cpuinfo
        wait $!
    fi
    echo end
}

section lscpu.txt timeout 10 lscpu
section cpufreq.txt cpu_frequencies
