#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. Runs the cases, and sends /out over the second serial port.

/bin/busybox --install -s /bin
export PATH=/usr/bin:/bin
mkdir -p /dev /proc /sys /tmp /out
mount -t devtmpfs none /dev
mount -t proc none /proc
mount -t sysfs none /sys
chmod 755 /
chmod 1777 /tmp
ip link set lo up

sh /cases.sh

# The port is held open throughout, so that it keeps its settings and drains before the end.
{
    stty raw -echo 115200 <&1
    tar -cz -C / out
} 1<>"${results:?}"
reboot -f
