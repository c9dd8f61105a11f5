# Describes a Linux host, a fact a line. $1 is a folder on the disk that jobs use.
echo "root $PPID"
echo "users $(who | awk '!seen[$1]++ { n++ } END { print n + 0 }')"
echo "load $(cat /proc/loadavg)"
sed -n 's/^MemAvailable: */memory /p' /proc/meminfo
df -Pk "$1" 2>/dev/null | awk 'NR == 2 { print "disk", $4 }'
# Jobs outlive whoever started them, so their shepherds and keepers are found by name, and strays by their mark.
cd /proc || exit
{
	printf '%s\n' [0-9]*/cmdline | xargs grep -lsaE '^gridgate-shepherd|^/bin/sh.[a-z0-9]+/keeper.keep'
	printf '%s\n' [0-9]*/environ | xargs grep -lsaF 'GRIDGATE_KEEPER='
} | sed 's/\/.*//; s/^/root /'
head -n 1 stat
printf '%s\n' [0-9]*/stat | xargs cat 2>/dev/null
exit 0
