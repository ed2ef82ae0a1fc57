#!/bin/busybox sh
# shellcheck shell=dash
# In a guest: real container runtimes, under an agent that is in a container of Docker's itself.
# test_containers.py judges what it stored.

# Run anywhere else, this would mount over the machine's folders.
[ -e /image/shapes ] && [ -e /cases.sh ] || exit 2
set -x

mkdir -p /run /var/lib /var/tmp /root /dev/pts /dev/shm
mount -t devpts none /dev/pts
echo root:x:0:0::/root:/bin/sh >/etc/passwd
echo root:x:0: >/etc/group
touch /etc/resolv.conf /etc/hosts
if [ "${cases:?}" = v2 ]; then
    mount -t cgroup2 none /sys/fs/cgroup
else
    mount -t tmpfs none /sys/fs/cgroup
    for name in cpu cpuacct cpuset memory devices freezer pids; do
        mkdir /sys/fs/cgroup/$name
        mount -t cgroup -o $name none /sys/fs/cgroup/$name
    done
fi
# The first root cannot be pivoted from.
printf '[engine]\nno_pivot_root = true\n' >/etc/containers/containers.conf
export DOCKER_RAMDISK=1 HOME=/root PATH=$PATH:/usr/sbin
tar -c -C /image . >/image.tar

# Under emulation it may give up on containerd, and must be started again.
until dockerd --storage-driver=vfs --iptables=false --bridge=none; do sleep 1; done >/out/dockerd 2>&1 &
until docker import /image.tar shop/till:2.1; do sleep 3; done
mkfifo /tmp/ready
docker run --name=agent --network=none --privileged --pid=host --cgroupns=private \
    -v /usr:/usr -v /lib:/lib -v /lib64:/lib64 -v /out:/out shop/till:2.1 \
    /usr/bin/smolder up --data=/out/data -F 49 --max-overhead=100% --exclude=container=secret \
    >/tmp/ready &
read -r _ </tmp/ready

# They fork, since the CPU time of a first process includes what the runtime spent starting it.
docker run --rm --name=till --network=none shop/till:2.1 /shapes forked 1
docker run --rm --name=secret --network=none shop/till:2.1 /shapes forked 1

podman() {
    command podman --storage-driver=vfs --cgroup-manager=cgroupfs --events-backend=none \
        --runtime=runc "$@"
}
podman import --quiet /image.tar shop/stock:3.4
podman run --rm --name=stock --network=none shop/stock:3.4 /shapes forked 1

docker stop agent
