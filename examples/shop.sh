#!/bin/bash
# Runs the shop's services until it is told to stop, or one of them ends. PYTHON, RUBY and NODE name
# the interpreters; an empty one leaves its service out. scripts/demo runs this under `smolder up`.
set -euo pipefail
cd "$(dirname "$0")/.."

# shellcheck disable=SC2317 # the trap calls it
stop_all() {
    trap '' INT TERM HUP
    local services
    mapfile -t services < <(jobs -p)
    kill "${services[@]}" 2>/dev/null || true
    wait
}
trap stop_all EXIT
trap 'exit 0' INT TERM HUP

# start SERVICE VERSION COMMAND...
start() {
    [[ -n $3 ]] || return 0
    SMOLDER_SERVICE=$1 SMOLDER_VERSION=$2 SMOLDER_ENV=demo "${@:3}" &
}

start checkout 1.4.0 build/examples/checkout/checkout-1.4.0
start checkout 1.5.0 build/examples/checkout/checkout-1.5.0
# The same code twice: a release that changed nothing.
start search 2.3.0 "${PYTHON-python3}" -I examples/search/search.py
start search 2.3.1 "${PYTHON-python3}" -I examples/search/search.py
start storefront 5.1.2 "${RUBY-ruby}" -w examples/storefront/storefront.rb
start cart 0.9.4 "${NODE-node}" examples/cart/cart.mjs

status=0
wait -n || status=$?
# Ctrl-C reaches the services too, and one may be seen to end before the trap has run.
((status != 130)) || exit 0
echo "One of the shop's services ended with status $status, so the rest stop too." >&2
exit 1
