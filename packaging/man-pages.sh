#!/bin/sh
# man-pages.sh PROGRAM DIRECTORY: makes a page from the program's --help, and from that of each of its commands.
set -eu
program=$1 directory=$2
name=${program##*/}
version=$("$program" --version)
mkdir -p "$directory"

# page NAME SUMMARY HELP_OPTION
page() {
    help2man --locale=C.UTF-8 --no-info --version-string="${version#* }" --source="rackwake ${version#* }" --name="$2" \
        --include="$(dirname "$0")/see-also.man" --help-option="$3" "$program" |
        sed "s/^\.TH [^ ]*/.TH $(echo "$1" | tr '[:lower:]' '[:upper:]')/; /^\.SH NAME/{n;s/^[^ ]*/$1/;}" >"$directory/$1.1"
}

if [ "$name" = rackwake-lab ]; then
    page "$name" "a rack of VMs or simulated machines, with Redfish BMCs" --help
    exit
fi
page "$name" "bring up bare-metal servers, and say why any is stuck" --help
"$program" --help | sed -n 's/^  \([a-z]\)/\1/p' | while read -r command summary; do
    page "$name-$command" "${summary%.}" "$command --help"
done
