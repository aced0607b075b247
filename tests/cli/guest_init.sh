#!/busybox sh
# shellcheck shell=dash
# Process 1 of the test guest. It mounts the host's folders, then reads the path of one script a
# line from the second serial port, runs it, and answers with its exit status.
set -e
export PATH=/opt/bin:/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8

/busybox mount -t devtmpfs devtmpfs /dev
exec </dev/null >/dev/console 2>&1
/busybox mount -t proc proc /proc
/busybox mount -t sysfs sysfs /sys
/busybox mount -t tracefs tracefs /sys/kernel/tracing
/busybox mount -t cgroup2 cgroup2 /sys/fs/cgroup
# New cgroups get perf events only once some controller has been turned on.
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
/busybox mkdir /dev/pts /dev/shm
/busybox mount -t devpts devpts /dev/pts
/busybox ln -s /proc/self/fd /dev/fd
for stream in 0:stdin 1:stdout 2:stderr; do
    /busybox ln -s "/proc/self/fd/${stream%:*}" "/dev/${stream#*:}"
done
/busybox ip link set lo up
# Under emulation the kernel would take every sample for too slow, and lower the rate for good.
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent

# Kernel versions differ in which module needs which, so one that fails is tried again.
for module in /modules/boot/*.ko /modules/boot/*.ko; do
    [ -f "$module" ] && /busybox insmod "$module" && /busybox rm "$module"
done
while read -r tag options path; do
    /busybox mkdir -p "$path"
    /busybox mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,$options" "$tag" "$path"
done </shares

exec 3<>/dev/ttyS1
/busybox stty raw -echo <&3
echo 0 >&3
while read -r script <&3; do
    status=0
    # Fresh files, because something that an earlier script left running still holds the old ones.
    /busybox rm -f /run/stdout /run/stderr
    /busybox setsid /usr/bin/bash "$script" >/run/stdout 2>/run/stderr 3>&- || status=$?
    /busybox cat /run/stdout >"$script.stdout"
    /busybox cat /run/stderr >"$script.stderr"
    echo "$status" >&3
done
