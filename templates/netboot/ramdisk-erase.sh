# shellcheck shell=sh
# Erases drives from the ramdisk, for `rackwake retire --wipe`. It uses the functions of probe-start.sh and
# ramdisk-disk.sh, which go before it.
# vm-lab/netboot/erase.c plays these functions on simulated machines, and must follow any change in what they print.
#
# A drive's methods are tried from the best to the worst. Marks are written before each one and looked for after it,
# because a drive may report success and erase nothing. No method sets a password, so none can leave a drive locked.
#
# /run/erase/NAME says how the erase of one device stands, in lines of KEY=VALUE:
#   disk_id, started   from the start
#   METHOD             what became of a method that did not end the erase
#   method, marks      the method that passed, and how many marks it removed
#   trouble            why the erase was given up, if no method is to blame
#   ended              once nothing more will happen
: "${disk=}" "${disk_id=}" "${whole_drive=}" "${now=}" "${bytes=}" "${marker_mib=}" "${MIB=}"
MARKS=32
MARK_BYTES=4096
FORMAT_MILLISECONDS=86400000 # The kernel resets a drive whose command times out.

network_disks() {
    for block in /sys/block/*; do
        ! is_on_network "${block##*/}" || echo "${block##*/}"
    done
}

survey() {
    section nvme.txt nvme version
    section lsblk.json block_devices RO
    section network-volumes.txt network_disks
    for file in /run/erase/*; do
        [ ! -e "$file" ] || section "erase-${file##*/}.txt" cat "$file"
    done
    section end.txt echo yes # Without it, the survey may have been cut short.
}

# nvme_byte COMMAND OFFSET: one byte of what the drive replies, whose layout the NVMe specification fixes.
# Every command goes to the namespace's own device, since /dev/nvme0 need not be the controller of nvme0n1.
nvme_byte() {
    byte=$(nvme "$1" "/dev/$disk" --raw-binary | od -An -tu1 -j "$2" -N 1 | tr -d ' \n')
    echo "${byte:-0}"
}

# Waits for any sanitize to end, and prints its status: 1 or 4 if it succeeded, and 3 if it failed. A drive that has
# failed one refuses all reads and writes until it is told to leave that state.
await_sanitize() {
    while status=$(($(nvme_byte sanitize-log 2) & 7)) && [ "$status" = 2 ]; do
        sleep 2
    done
    [ "$status" != 3 ] || nvme sanitize "/dev/$disk" --sanact=1 >&2
    echo "$status"
}

# Sanitize, and on some drives format, reach every namespace. So they are used only if all of those are to be erased.
nvme_methods() {
    sanicap=$(nvme_byte id-ctrl 328) oacs=$(nvme_byte id-ctrl 256) fna=$(nvme_byte id-ctrl 524)
    [ $((sanicap & 7)) = 0 ] || await_sanitize >/dev/null # One that lost its power goes on by itself.
    [ "$whole_drive" = yes ] || return 0
    [ $((sanicap & 1)) = 0 ] || echo sanitize-crypto
    [ $((sanicap & 2)) = 0 ] || echo sanitize-block
    [ $((oacs & 2)) != 0 ] || return 0
    [ $((fna & 4)) = 0 ] || echo format-crypto
    echo format
}

methods() {
    case $disk in nvme*) nvme_methods ;; esac
    [ "$(lsblk -dnbro DISC-MAX "/dev/$disk")" = 0 ] || echo discard
    echo overwrite
}

# --ause is what allows a drive to leave the failed state without a sanitize that succeeds.
sanitize() {
    nvme sanitize "/dev/$disk" --ause --sanact="$1" || return
    case $(await_sanitize) in
    1 | 4) ;;
    *) die "the drive's log does not say that it succeeded" ;;
    esac
}

apply() {
    case $1 in
    sanitize-crypto) sanitize 4 ;;
    sanitize-block) sanitize 2 ;;
    format-crypto) nvme format "/dev/$disk" --ses=2 --force --timeout=$FORMAT_MILLISECONDS ;;
    format) nvme format "/dev/$disk" --ses=1 --force --timeout=$FORMAT_MILLISECONDS ;;
    discard) blkdiscard --force "/dev/$disk" ;;
    overwrite) write_zeros 0 "$bytes" ;;
    esac
}

# Without nocreat, dd would make a file in place of a drive that has dropped out, and its marks would pass.
put() {
    dd of="/dev/$disk" conv=nocreat,notrunc,fsync status=none "$@"
}

# write_zeros OFFSET BYTES
write_zeros() {
    put if=/dev/zero bs=4M seek="$1" count="$2" iflag=count_bytes oflag=direct,seek_bytes
}

# The marks' blocks: the first, the last, and evenly between.
places() {
    for number in $(seq 0 $((MARKS - 1))); do
        echo $((number * (bytes / MARK_BYTES - 1) / (MARKS - 1)))
    done
}

plant_marks() {
    yes "$mark_text" | tr '\n' ' ' | head -c $MARK_BYTES >"$scratch.mark"
    for place in $(places); do
        put if="$scratch.mark" bs=$MARK_BYTES seek="$place" oflag=direct || return
    done
}

# Reads past every cache of the kernel's. It fails unless all the places can be read.
count_marks() {
    for place in $(places); do
        dd if="/dev/$disk" bs=$MARK_BYTES skip="$place" count=1 iflag=direct status=none || return
        echo
    done >"$scratch.read"
    [ "$(wc -c <"$scratch.read")" = $((MARKS * (MARK_BYTES + 1))) ] || die "the drive has shrunk"
    tr -d '\000' <"$scratch.read" | grep -acF "$mark_text" || true
}

# Fails unless the method is seen to remove every mark; the last line that it prints then says why. A drive that
# cannot be marked is still erased, since that is better than leaving its data.
attempt() {
    confirm_disk || return
    mark_text="rackwake-mark-$(cat /proc/sys/kernel/random/uuid)"
    planted=$(plant_marks && count_marks)
    confirm_disk || return
    apply "$1" || return
    [ "$planted" = $MARKS ] || die "it cannot be verified, since the drive did not take the marks"
    left=$(count_marks) || die "it cannot be verified, since the drive cannot be read"
    [ "$left" = 0 ] || die "the drive reported success, but $left of $MARKS marks are still there"
    confirm_disk
}

# After a crypto erase a drive reads as noise, which an install would take for data.
make_blank() {
    confirm_disk && write_zeros 0 $((bytes < 4 * MIB ? bytes : 4 * MIB)) || return
    [ "$marker_mib" -le 0 ] || write_zeros $((marker_mib * MIB)) $((bytes - marker_mib * MIB))
}

last_words() {
    echo "${1:-it failed and said nothing}" | tail -n 1
}

# A discard is only a hint, so an overwrite follows even one that removes the marks. It is tried because a drive
# that obeys it can also clear the flash that no write reaches, and takes the overwrite faster.
erase_drive() {
    scratch=/run/erase/.$disk
    said=$(confirm_disk 2>&1) || { echo "trouble=$(last_words "$said")" && return; }
    for method in $(methods); do
        if ! said=$(attempt "$method" 2>&1); then
            echo "$method=$(last_words "$said")"
        elif [ "$method" = discard ]; then
            echo "discard=it removed the marks, but a discard need not erase"
        else
            (make_blank) >&2
            printf 'method=%s\nmarks=%s\n' "$method" $MARKS
            return
        fi
    done
}

# Runs detached, so that the erase needs no open connection. The namespaces of one drive take turns, since a method
# may reach them all.
start_erase() {
    mkdir -p /run/erase
    if ! grep -qsxF "disk_id=$disk_id" "/run/erase/$disk"; then
        rm -f "/run/erase/$disk" # The name may have been another drive's.
        date -u -s "@$now" >/dev/null
        printf 'disk_id=%s\nstarted=%s\n' "$disk_id" "$now" >"/run/erase/$disk"
        (
            trap '' HUP
            case $disk in nvme*) flock 9 ;; esac
            (erase_drive)
            echo "ended=$(date +%s)"
        ) </dev/null >>"/run/erase/$disk" 2>>/run/erase.log 9>"/run/erase/.${disk%n[0-9]*}.lock" &
    fi
    section started.txt echo yes
}
