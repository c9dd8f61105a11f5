#!/bin/bash
# What docs/install.md has an admin do with a package, which is the argument. It runs in a folder with a test CA's files,
# as the first process of new namespaces, so that it changes nothing of the host and leaves no process.
set -euo pipefail
[ $$ = 1 ] || exit 2
deb=$1 here=$PWD url=https://localhost:8443
export PATH=/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C

for dir in etc usr var; do
	mkdir -p overlay/$dir/{upper,work}
	mount -t overlay overlay -o "lowerdir=/$dir,upperdir=$here/overlay/$dir/upper,workdir=$here/overlay/$dir/work" /$dir
done
mount -t proc proc /proc
mount -t tmpfs tmpfs /run
ip link set lo up
mkdir -p /run/systemd/system /run/lock
cp --remove-destination "$(dirname "$0")/systemctl" /usr/bin/systemctl
rm -rf /etc/gridgate /var/lib/gridgate /var/log/gridgate /etc/grid-security /etc/dpkg/dpkg.cfg.d/*
mkdir /etc/grid-security
cp -a hostcert.pem hostkey.pem certificates grid-mapfile /etc/grid-security
id alice || useradd --no-log-init alice
rm gridgate.yaml
trap 'cat /run/gridgate.log' ERR
set -x

: Install.
dpkg --no-triggers -i "$deb"
systemd-analyze verify --man=no /usr/lib/systemd/system/gridgate.service |& { ! grep gridgate; }
zgrep -- --probe /usr/share/man/man1/gridgate-check.1.gz
bash -c '. /usr/share/bash-completion/completions/gridgate && complete -p gridgate'
gridgate version

: Move in, on a host with no batch system and under a strict umask.
(umask 077 && PATH=/nowhere /usr/bin/gridgate init --detect)
echo 'limits: {min_free_disk: 0}' >>/etc/gridgate/gridgate.yaml
(umask 077 && gridgate check --probe) | grep 'here ran a test job as alice'
systemctl enable --now gridgate
first=$(cat /run/gridgate.pid)
test "$(stat -c %U "/proc/$first")" = gridgate
test "$(gridgate run $url -- /usr/bin/id -un)" = alice

: Upgrade, while a job runs and with files that were edited.
mkfifo -m 666 started finish
echo "&(executable=/bin/sh)(arguments=-c 'echo >$here/started; cat $here/finish; exit 7')(stdout=out)" >job.rsl
id=$(gridgate submit $url job.rsl)
cat started
echo '# edited' | tee -a /etc/gridgate/gridgate.yaml /etc/logrotate.d/gridgate
sha256sum /etc/gridgate/gridgate.yaml /etc/logrotate.d/gridgate >sums
dpkg --no-triggers -i "$deb"
sha256sum -c sums
second=$(cat /run/gridgate.pid)
test "$second" != "$first"
test "$(readlink "/proc/$second/exe")" = /usr/bin/gridgate
gridgate status $url "$id" | grep running
echo outlived >finish
until gridgate status $url "$id" --json | grep '"exit_code": 7'; do sleep 0.1; done
test "$(gridgate get $url "$id" --file out)" = outlived

: Rotate the audit log.
logrotate --force /etc/logrotate.d/gridgate
grep -q "$id" /var/log/gridgate/audit.log.1
until grep -s reload /var/log/gridgate/audit.log; do sleep 0.1; done

: Remove, and purge.
dpkg --no-triggers -r gridgate
test ! -e /run/gridgate.pid
test -e /etc/gridgate/gridgate.yaml
dpkg --no-triggers -P gridgate
test ! -e /etc/gridgate
test -e /var/lib/gridgate/gridgate.db
cat /run/gridgate.log
