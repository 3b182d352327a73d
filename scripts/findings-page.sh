#!/bin/sh
# Prints docs/findings.md, from the tables in inventory/codes/.
set -eu
cat <<'END'
# Findings

A finding has a stable code, the part concerned, what was expected and seen, and a remedy. `fail` stops a host.
`unknown` keeps an installed host out of the pool. `warn` is only shown. [Validation](validation.md) gives the
rules of the checks.

`make docs` writes this page from `inventory/codes/`.

| Code | Result | Meaning | Remedy |
|---|---|---|---|
END
echo '#include "inventory/codes/all.def"' | cc -E -P -I. \
    -D'CODE(name, code, result, part, trade, follows, flags, meaning, remedy)=code@result@meaning@remedy' - |
    awk -F@ 'NF == 4 { gsub(/"/, ""); gsub(/[{]host[}]/, "HOST"); printf "| `%s` | %s | %s | %s |\n", $1, tolower($2), $3, $4 }'
