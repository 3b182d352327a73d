# shellcheck shell=sh
# Prints the user's authorized_keys in base64. With `old` and `new`, which rackwake sets above in base64 too, it first
# replaces the one text with the other. A reader sees all of the old file or all of the new, even after a power cut.

replace_keys() {
    copy=$(mktemp "$1.XXXXXX") || return
    # The copy keeps the file's owner and mode.
    if cp -p "$1" "$copy" && printf %s "$new" | base64 -d >"$copy" && sync "$copy"; then
        if [ "$(base64 -w0 "$1")" != "${old:-}" ]; then
            echo "something else has changed it meanwhile" >&2
        elif mv "$copy" "$1"; then
            sync "${1%/*}"
            return 0
        fi
    fi
    rm -f "$copy"
    return 1
}

authorized_keys() {
    file=$(readlink -f "$HOME/.ssh/authorized_keys") || file=$HOME/.ssh/authorized_keys
    [ -z "${new:-}" ] || replace_keys "$file" || return
    printf file= && base64 -w0 "$file"
}

section authorized-keys.txt authorized_keys
