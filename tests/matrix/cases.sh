#!/bin/busybox sh
# shellcheck shell=dash disable=SC2016
# What runs in the guest. test_guest.py judges the results.

# Run anywhere else, this would profile the whole machine and mount over its folders.
[ "$PPID" = 1 ] && [ -e /overlay.ko ] || exit 2

# The life of a short process, in seconds. Under emulation, much of it goes on reaching main.
export brief=0.1
[ "$(uname -m)" != aarch64 ] || brief=0.5

# The kernel's command line has the patterns.
is_chosen() (
    set -f
    IFS=,
    for pattern in ${cases:?}; do
        # shellcheck disable=SC2254
        case $1 in $pattern) return 0 ;; esac
    done
    return 1
)

# run CASE COMMAND...: in the folder /out/CASE, which keeps the output and the exit status.
run() {
    is_chosen "$1" || return 0
    mkdir -m 777 "/out/$1" && cd "/out/$1" || return
    echo "$1, at $(cut -d ' ' -f 1 /proc/uptime) s"
    shift
    ("$@") >output 2>&1
    echo $? >status
}

# An emulated tick is slow, so there are fewer than usual.
record() {
    SMOLDER_DEBUG=1 smolder record -F 299 "$@"
}

attach() {
    split-cxx 600 5 &
    sleep 0.5
    record -p $! -d 1s
    local status=$?
    kill $!
    return $status
}

# interpret COMMAND...: a program that prints a line once it is busy.
interpret() {
    mkfifo ready
    "$@" >ready &
    local pid=$!
    read -r _ <ready
    rm ready
    record -p $pid -d 2s
    local status=$?
    kill -9 $pid
    return $status
}

# HotSpot's is used only for virtual threads, so each is put to the verifier directly too.
load_walkers() {
    mount -t bpf none /sys/fs/bpf &&
        bpftool map create /sys/fs/bpf/ring type ringbuf key 0 value 0 entries 65536 name ring ||
        return
    for object in /walkers/*; do
        name=$(basename "$object" _walker.linked.o)
        bpftool prog load "$object" "/sys/fs/bpf/$name" map name ring pinned /sys/fs/bpf/ring &&
            echo "loaded $name"
    done
    rm /sys/fs/bpf/ring
}

# dump COMMAND...: of a program that prints a line once it is stuck.
dump() {
    mkfifo ready
    "$@" >ready &
    local pid=$!
    read -r _ <ready
    rm ready
    sleep 0.5
    SMOLDER_DEBUG=1 smolder dump -p $pid --json -o dump.json
    local status=$?
    kill -9 $pid
    return $status
}

# as_user CAPABILITIES COMMAND...
as_user() {
    local capabilities=$1
    shift
    /usr/bin/setpriv --reuid=1000 --regid=1000 --clear-groups --inh-caps="$capabilities" \
        --ambient-caps="$capabilities" "$@"
}

traced() {
    as_user -all smolder record -F 199 "$@"
}

# Cores go to a slow reader, as they do to systemd-coredump. The file `size` says how much came.
crash_into_pipe() {
    printf '#!/bin/sh\nPATH=/bin; tee /tmp/core | gzip -1 >/dev/null; wc -c </tmp/core >%s/size\n' \
        "$PWD" >/tmp/keep
    chmod +x /tmp/keep
    echo '|/tmp/keep' >/proc/sys/kernel/core_pattern
    echo 1 >/proc/sys/kernel/core_pipe_limit
    traced awkward crashes 1
    local status=$?
    echo core >/proc/sys/kernel/core_pattern
    rm /tmp/core
    return $status
}

attach_as_user() {
    as_user -all sh -c 'split 600 5 & sleep 1; smolder record -F 199 -p $! -d 2s; status=$?
        kill $!; exit $status'
}

dump_as_user() {
    as_user -all sh -c 'stuck mixed & sleep 2; smolder dump -p $! --json -o dump.json; status=$?
        kill -9 $!; exit $status'
}

attach_to_marked() {
    marked +open heard '!found' sleep=600000 >calls &
    until [ -s calls ]; do sleep 0.1; done
    record -p $! -d 2s
    local status=$?
    kill $!
    return $status
}

# The mount is in the command's own namespace, as a container's is.
on_overlay() {
    insmod /overlay.ko && mkdir /lower /upper /merged && mount -t tmpfs none /lower &&
        cp /usr/bin/shapes /lower/inside || return
    record unshare -m sh -c 'mount -t tmpfs none /upper && mkdir /upper/files /upper/work &&
        mount -t overlay -o lowerdir=/lower,upperdir=/upper/files,workdir=/upper/work none /merged &&
        /merged/inside burn 1'
}

whole_guest() {
    OTEL_SERVICE_NAME=early split 600 3 &
    local early=$!
    mkfifo /tmp/ready
    smolder up --listen=127.0.0.1:4747 --data=data -F 199 --upload-interval=2s \
        --max-overhead=50% >/tmp/ready &
    local up=$!
    read -r _ </tmp/ready
    sleep 0.5
    kill $early
    OTEL_SERVICE_NAME=late shapes burn 1
    SMOLDER_SERVICE=native split 3 40
    SMOLDER_SERVICE=scripted python3 -IS /guest/split.py 4
    SMOLDER_SERVICE=reader shapes kernel 1
    for _ in $(seq 10); do shapes-fp burn $brief; done
    # Network namespaces are torn down by the kernel's own threads.
    for _ in $(seq 20); do unshare -n true; done
    sleep 2
    wget -q -O services.json http://127.0.0.1:4747/api/v1/services
    kill $up
    wait $up
}

run release uname -r
run paranoia cat /proc/sys/kernel/perf_event_paranoid
run load time -f 'took %e s, of which %S s in the kernel' \
    smolder record sh -c 'cat /proc/$PPID/fdinfo/* | grep verified_insns'

run c-40 record split 2 40
run c-500 record split 2 500
run untouched record split-untouched 2 40
run cxx record split-cxx 2 40
run go record split-go 2 40
run altstack record shapes altstack 1
run fiber record shapes-fp fiber 1 300x1000
run kernel record shapes kernel 1
run short record sh -c 'for _ in $(seq 25); do shapes burn $brief; done'
run attach attach
run inside-namespace unshare -pf unshare -pf --mount-proc smolder record -F 299 shapes forked 1
run nested-target record unshare -pf unshare -pf shapes forked 1
run overlay on_overlay

run walkers load_walkers
run python record python3 -IS /guest/split.py 3
run ruby interpret ruby --disable-gems /guest/split.rb
run php interpret php -n /guest/split.php
run node interpret node -e 'function outer() { for (;;); }
function caller() { outer(); }
require("fs").writeSync(1, "\n");
caller()'

if [ "$(uname -m)" = aarch64 ]; then
    run features grep -m 1 Features /proc/cpuinfo
    for program in rust signed bare; do
        run $program record split-$program 2 40
    done
    for shape in signal vdso plt realigned jit bare threads; do
        run shape-$shape record shapes $shape 1
    done
    run shape-frameless record shapes jit 1 frameless
    run shape-deep-thread record shapes deep-thread 1 300x1000
    for shape in signal vdso threads; do
        run musl-$shape record shapes-musl $shape 1
    done
    run calls record calls 2
    run calls-clang record calls-clang 2
    for work in clock allocate grow; do
        run go-$work record -d 3s runtime-go $work
    done
    run cgo record cgo
    run hotspot record env LD_PRELOAD=/libjvm.so shapes burn 4
    for python in /opt/bin/python*; do
        run "${python##*/}" record "$python" -IS /guest/split.py 3
    done
    collect='def collect = GC.start
Thread.new { puts; $stdout.flush; Fiber.new { loop { collect } }.resume }.join'
    run ruby-gc interpret ruby --disable-gems -e "$collect"
    run php-fiber interpret php -n -r 'function spin() { echo "\n"; while (true); }
(new Fiber("spin"))->start();'
    run php-jit interpret php -n -d zend_extension=/opcache.so -d opcache.enable_cli=1 \
        -d opcache.jit_buffer_size=8M -d opcache.memory_consumption=16 \
        -d opcache.file_update_protection=0 /guest/split.php

    mkdir /newer/dev /newer/proc && mount -o bind /dev /newer/dev && mount -t proc none /newer/proc
    run newer-ruby interpret chroot /newer ruby --disable-gems /guest/split.rb
    run newer-ruby-gc interpret chroot /newer ruby --disable-gems -e "$collect"
    run newer-php interpret chroot /newer php -n /guest/split.php
    run newer-node-ignition interpret chroot /newer node --max-opt=0 /guest/split.js
    run newer-node-sparkplug interpret chroot /newer node --max-opt=1 /guest/split.js
    run newer-node-turbofan interpret chroot /newer node /guest/split.js
    for case in calls deoptimized garbage regexp wasm workers; do
        run newer-node-$case record chroot /newer node --allow-natives-syntax /node/cases.js \
            $case 4 turbofan
    done
fi

run waits-split record --type=offcpu waits split 6
run waits-mixed record --type=wall waits mixed 3
run waits-reasons record --type=offcpu waits reasons 2
run waits-unended record --type=offcpu -d 2s waits reasons 6
run waits-python record --type=offcpu python3 -ISc 'import time
def nap():
    time.sleep(0.1)
for _ in range(60):
    nap()'

contend_python='import _thread, gc, time
def contender():
    while True:
        pass
def collect():
    gc.collect()
for _ in range(2):
    _thread.start_new_thread(contender, ())
end = time.monotonic() + 5
while time.monotonic() < end:
    collect()'
contend_ruby='def contender = loop {}
def on_queue = Queue.new.pop
def asleep = sleep(5)
2.times { Thread.new { contender } }
Thread.new { on_queue }
asleep'
run locks-python record --type=wall python3 -ISc "$contend_python"
run locks-ruby record --type=wall ruby --disable-gems -e "$contend_ruby"
[ "$(uname -m)" != aarch64 ] ||
    run locks-newer-ruby record --type=wall chroot /newer ruby --disable-gems -e "$contend_ruby"

run events-faults record --event=page-faults events faults 30000
run events-switches record --event=cs --type=cs,offcpu events switches 1000
# Only QEMU's arm64 has a PMU, which counts time as cycles.
run events-cycles record --event=cycles split 3 40
run ptrace-wall-reasons traced --type=offcpu waits reasons 2
run ptrace-wall-mixed traced --type=wall waits mixed 3

marks='!first thread flood=20000 done flood=20000 +outer fork !child done join -'
run markers sh -c "smolder record marked $marks"
run ptrace-markers as_user -all sh -c "smolder record marked $marks"
run markers-attach attach_to_marked

run dump dump stuck mixed
run dump-many dump stuck many
run dump-go dump stuck-go
run dump-nested dump unshare -pf stuck orphan
run dump-inside-namespace unshare -pf --mount-proc sh -c \
    'stuck too-deep & sleep 1; smolder dump -p $! --json -o dump.json'

run two-capabilities as_user +bpf,+perfmon smolder record --sampler=bpf -F 299 shapes kernel 1
run sys-admin as_user +sys_admin smolder record -F 299 shapes kernel 1

echo 1 >/proc/sys/kernel/yama/ptrace_scope
run ptrace-c traced split 3 40
run ptrace-go traced split-go 3 40
run ptrace-python traced python3 -IS /guest/split.py 6
run ptrace-altstack traced shapes altstack 1
for case in waits transfers short_by_nature signals interruptions; do
    run ptrace-$case traced fragile $case 3
done
run ptrace-allocates traced timeout 120 awkward allocates 3
run ptrace-deserted traced awkward deserted 60
run ptrace-core crash_into_pipe
run ptrace-refused attach_as_user
echo 0 >/proc/sys/kernel/yama/ptrace_scope
run ptrace-attach attach_as_user
run ptrace-dump dump_as_user

run traces-program record /traces/program serve 2
run traces-go record /traces/go serve 2
run traces-go-many record /traces/go many 2
run traces-go-new record /traces/go-new serve 2
run traces-go-foreign record /traces/go-foreign
run traces-ptrace-go-foreign traced /traces/go-foreign
run traces-ptrace traced /traces/loader serve 3 /traces/large-descriptor.so
run traces-ptrace-go traced /traces/go-new serve 3
run traces-dump dump /traces/program hang 1
run traces-dump-go dump /traces/go-new hang 1
for model in initial-exec descriptor large-descriptor classic; do
    run traces-$model record /traces/loader serve 2 /traces/$model.so
done
for model in descriptor classic; do
    run traces-musl-$model record /traces/musl-loader serve 2 /traces/musl-$model.so
done

run whole-guest whole_guest
run kernel-log dmesg -r
