#!/bin/sh
# A hook for `state` events: drains a host's Slurm node when it leaves the pool, and resumes it when it is back.
# It needs jq, and scontrol with the rights of a Slurm operator. A message may come twice, which changes nothing.
set -eu
message=$(cat)
field() { printf %s "$message" | jq -r "$1"; }

[ "$(field .event)" = state ] || exit 0
node=$(field .host)
if ! shown=$(scontrol show node "$node" 2>&1); then
    # A host that is being brought up may be no node yet. Any other failure keeps the message for later.
    case $shown in *"not found"*) exit 0 ;; *) echo "$shown" && exit 1 ;; esac
fi
reason=$(printf '%s\n' "$shown" | sed -n 's/^ *Reason=//p')

# A node that somebody else has drained keeps their reason, and is theirs to resume.
case $(field .state):$reason in
usable:rackwake:*) scontrol update NodeName="$node" State=RESUME ;;
usable:*) ;;
*: | *:rackwake:* | *:"Not responding"*)
    scontrol update NodeName="$node" State=DRAIN Reason="rackwake: $(field '.reason // .state | gsub("[[:cntrl:]]"; " ") | .[:200]')"
    ;;
esac
