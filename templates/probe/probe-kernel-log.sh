# shellcheck shell=sh
# kernel_log_from PROGRAM...: the log's last 200 lines and, from all before, those that may tell of a fault. Of each
# kind of fault on each device it keeps 10, and counts the rest. It prints nothing unless the program gave a log.
kernel_log_from() {
    { timeout 15 "$@" && printf '\nrackwake: read\n'; } | awk -v source="$1" '
        $0 == "rackwake: read" { whole = 1; next }
        /^(-- |$)/ { next }
        { line = substr($0, 1, 500); recent[++n % 200] = line }
        /Xid|off the bus|The NVIDIA GPU|PCIe bandwidth|Hardware Error|[Mm]achine [Cc]heck|mce: |EDAC .* [CU]E |Memory failure|nvme.*(timeout|reset|failure|not ready|available path)/ {
            if (match(line, /Xid \([^)]*\): [0-9]+/)) {
                kind = substr(line, RSTART, RLENGTH) (line ~ / Fatal/) (line ~ /Non-fatal/) (line ~ /to 0x0 /)
            } else {
                kind = line
                sub(/^.* kernel: /, "", kind)
                gsub(/[0-9a-f]*[0-9][0-9a-f]*| /, "", kind)
                if (match(line, /nvme[0-9]+|[0-9a-f]+:[0-9a-f][0-9a-f]:[0-9a-f][0-9a-f]\.[0-7]|Bank [0-9]+: ./))
                    kind = kind substr(line, RSTART, RLENGTH)
            }
            if (++seen[kind] <= 10) { kept[++k] = line; at[k] = n } else { last[kind] = line; recent[n % 200] = "" }
        }
        END {
            if (!whole || !n) exit 1
            print "rackwake: kernel log from " source
            for (i = 1; i <= k && at[i] <= n - 200; i++) print kept[i]
            for (i = n > 200 ? n - 199 : 1; i <= n; i++) if (recent[i % 200] != "") print recent[i % 200]
            for (kind in last) print "rackwake: " (seen[kind] - 10) " more like: " last[kind]
            print "rackwake: end of " n " lines"
        }'
}

# The journal reaches back further than the kernel's buffer, which wraps.
kernel_log() {
    kernel_log_from journalctl -k -b -q --no-pager -o short-monotonic 2>/dev/null || kernel_log_from dmesg
}

section dmesg.txt kernel_log
