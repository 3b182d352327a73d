#!/bin/sh
# A hook for repairs: posts a ticket when one opens, and the same ticket as closed when it closes.
# It needs jq and curl. TICKET_URL is the tracker's address, and TICKET_HEADERS a file with its Authorization header.
# A message may come twice, so the ticket has a key by which the tracker can tell. Change the fields to suit yours.
set -eu
ticket=$(jq -c 'select(.repair) | {
    key: "\(.site // "rackwake")-\(.repair.id)",
    status: (if .event == "repair-closed" then "closed" else "open" end),
    queue: .repair.who,
    title: "\(.repair.device): \(.repair.part)",
    body: (.repair | "Rack \(.rack // "-"), unit \(.unit // "-"), service tag \(.service_tag // "-")\n\n\(.evidence)\n\n\(.remedy)"
        + ([.notes[]? | "\n\n\(.time) \(.actor), \(.kind): \(.text)"] | join("")))
}')
[ -n "$ticket" ] || exit 0
printf %s "$ticket" | curl --silent --show-error --fail --output /dev/null --header "@${TICKET_HEADERS:-/dev/null}" \
    --header 'Content-Type: application/json' --data-binary @- "${TICKET_URL:?}"
