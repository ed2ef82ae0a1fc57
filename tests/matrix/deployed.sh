#!/bin/bash
# Runs as a unit in a guest that systemd has booted. Writes what happened into /out, which
# test_deployed.py judges, and sends that over the second serial port.

mkdir /out
cd /out || exit
exec 2>/dev/console
UNITS=(smolder-agent smolder-server)
touch gave-up

# Each try is a process, and the guest is slow.
wait_until() {
    for _ in {1..40}; do
        "$@" &>/dev/null && return
        sleep 2
    done
    echo "$*" | tee --append gave-up >&2
}

show_units() {
    systemctl show --property Id,ActiveState,UnitFileState,MainPID,Result "${UNITS[@]}" >"$1"
}

has_profiles_of() {
    smolder export "{service=\"$1\"}" --format folded | grep -q "$2"
}

check_units() {
    dpkg --install /smolder.deb >&2
    show_units installed

    systemctl enable --now smolder-server
    wait_until smolder services
    # Emulation makes sampling many times dearer.
    printf 'SMOLDER_%s\n' "API_KEY=$(smolder keys create --role ingest)" MAX_OVERHEAD=100% \
        FREQUENCY=19 METRICS_LISTEN=127.0.0.1:4749 >>/etc/smolder/agent.env
    SMOLDER_API_KEY=$(smolder keys create --role read)
    export SMOLDER_API_KEY

    # One service's program is in a private home, and deleted before the agent starts.
    install -o ada -m 700 /split /home/ada/split
    systemd-run --unit pricing --uid ada --service-type exec /home/ada/split 1000 3
    rm /home/ada/split
    printf 'def bill():\n while True: pass\nbill()\n' >/billing.py
    systemd-run --unit billing -p DynamicUser=yes python3 /billing.py
    systemctl enable --now smolder-agent
    wait_until has_profiles_of pricing main
    wait_until has_profiles_of billing bill
    systemctl stop pricing billing
    for service in pricing billing; do
        smolder export "{service=\"$service\"}" -o "$service.pb.gz"
    done
    smolder export '{}' --format folded >host.folded
    cat "/proc/$(systemctl show --value --property MainPID smolder-agent)"/task/*/status >agent-status
    curl --silent http://127.0.0.1:4749/metrics >agent-metrics
    show_units running

    dpkg --install /smolder.deb >&2
    show_units upgraded
    wait_until smolder services
    smolder services --json >services-after-upgrade

    # As docs/deploying.md has it.
    mkdir /etc/systemd/system/smolder-server.service.d
    cp /tls.conf /etc/systemd/system/smolder-server.service.d
    install -m 600 /cert.pem /key.pem /etc/smolder
    systemctl daemon-reload
    systemctl stop smolder-agent
    show_units stopped
    systemctl restart smolder-server
    wait_until smolder services --server https://127.0.0.1:4747 --server-ca /cert.pem
    smolder services --server https://127.0.0.1:4747 --server-ca /cert.pem --json >services-by-tls

    cp /usr/bin/smolder /usr/local/bin
    printf 'SMOLDER_%s\n' SERVER=https://127.0.0.1:4747 SERVER_CA=/cert.pem >>/etc/smolder/agent.env
    systemctl start smolder-agent
    dpkg --remove smolder >&2
    pgrep --count smolder >left-running
    dpkg --purge smolder >&2
    find /etc/systemd -type l -name 'smolder*' >left-enabled
    hash -r
    unset SMOLDER_API_KEY
}

as_ada() {
    setpriv --reuid ada --regid ada --init-groups env --chdir /home/ada "$@"
}

# mend NAME PATTERN COMMAND...: a diagnosis; then the fix that matches, run by Ada; then another.
mend() {
    "${@:3}" --json >"$1.before"
    as_ada timeout --signal INT 60 bash -c "$("${@:3}" | grep --max-count 1 "^  *$2")" >"$1.fix"
    echo $? >"$1.status"
    "${@:3}" --json >"$1.after"
}

check_doctor() {
    mend sudo 'sudo .*doctor' as_ada smolder doctor
    mend bounded 'sudo systemd-run' setpriv --bounding-set -sys_admin,-bpf smolder doctor
    mend paranoid 'sudo sysctl.*paranoid' setpriv --bounding-set -sys_admin smolder doctor

    sysctl --quiet kernel.perf_event_max_sample_rate=100
    mend rate 'sudo sysctl.*rate' smolder doctor
    sysctl --quiet kernel.perf_event_max_stack=0
    mend stack 'sudo sysctl.*stack' smolder doctor

    systemd-run --unit busy --uid ada --service-type exec /split 1000 3
    local busy
    busy=$(systemctl show --value --property MainPID busy)
    sysctl --quiet kernel.yama.ptrace_scope=2
    mend yama-2 'sudo sysctl.*scope' as_ada smolder doctor
    mend yama-1 'sudo sysctl.*scope' as_ada smolder doctor -p "$busy"
    systemctl stop busy

    # Neither of these can be undone.
    echo confidentiality >/sys/kernel/security/lockdown
    sysctl --quiet kernel.yama.ptrace_scope=3
    smolder doctor --json >locked.before
}

check_units
check_doctor
{
    stty raw -echo 115200 <&1
    tar -cz -C / out | cat
} 1<>/dev/ttyS1
