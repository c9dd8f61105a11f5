# What stands in for a batch system on a plain host. It runs in the folder that holds one folder for each
# token. A job is kept by a shell that leads a session of its own and has the job's name as its last word.
# The job's id is that shell's pid, a dot and the name, so a pid that is used again fools nobody.

grace=10

identify() {
	id=$1 pid=${1%%.*} name=${1#*.}
	token=${name#*-}
}

boot() { cat /proc/sys/kernel/random/boot_id; }

# A second setsid forks. Unlike "&", that leaves SIGINT and SIGQUIT as they are.
detach() { setsid setsid /bin/sh "$token/keeper" "$@" </dev/null; }

# Prints the keeper's state, and fails if it has gone.
keeper() { ps -ww -o stat= -o args= -p "$pid" | awk -v name="$name" '$NF == name { print $1; found = 1 } END { exit !found }'; }

# Prints the job's processes but its keeper: those in its session or with its mark, and their descendants.
# $1 narrows them to those that are "awake", or "astray" from the keeper's process group.
members() {
	session=none
	if keeper >/dev/null; then session=$pid; fi
	marked=$(printf '%s\n' /proc/[0-9]*/environ | xargs grep -lsF "GRIDGATE_KEEPER=$id" | tr -cs 0-9 ' ')
	ps -e -o pid= -o ppid= -o pgid= -o sid= -o stat= | awk -v session="$session" -v marked=" $marked " -v self=$$ -v only="${1-}" '
		{ parent[$1] = $2; group[$1] = $3; sid[$1] = $4; stat[$1] = $5 }
		function belongs(p, hops) {
			for (hops = 0; p in parent && hops < 1000; hops++) {
				if (sid[p] == session || index(marked, " " p " ")) return 1
				p = parent[p]
			}
		}
		END {
			for (p in sid) {
				if (p == session || sid[p] == sid[self] || stat[p] ~ /^Z/ || !belongs(p)) continue
				if (only == "awake" && stat[p] ~ /^[Tt]/ || only == "astray" && group[p] == session) continue
				print p
			}
		}'
}

# Signals members until none is left, as they may be forking.
hunt() {
	for _ in 1 2 3 4 5 6 7 8 9 10; do
		found=$(members "${2-}")
		[ -n "$found" ] || return 0
		kill -s "$1" $found 2>/dev/null
	done
	return 0
}

# Steps keep the time for which it is stopped with the job from counting.
timer() {
	left=$1
	while [ "$left" -gt 0 ]; do
		sleep $((left < 5 ? left : 5)) || exit
		left=$((left - 5))
	done
	: >"$token/$pid.late"
	detach end "$id"
}

verb=$1
shift
case $verb in
survey)
	for tool in awk grep ps setsid xargs; do command -v $tool >/dev/null || echo "lacks $tool"; done
	if command -v mpiexec >/dev/null; then echo 'mpi yes'; fi
	echo "system $(uname -s)"
	echo "machine $(uname -m)"
	echo "cpus $(nproc)"
	sed -n 's/^MemTotal: *\([0-9]*\).*/memory \1/p' /proc/meminfo
	;;
start) # NAME WALL_TIME LOG SCRIPT_BYTES THIS_TEXT, and the job's script as input
	token=${1#*-}
	script=$token/script.$$
	cat >"$script" && printf '%s' "$5" >"$script.keeper" && mv -f "$script.keeper" "$token/keeper" || exit
	[ "$(wc -c <"$script")" -eq "$4" ] || exit
	unset SSH_CLIENT SSH_CONNECTION
	detach keep "$script" "$2" "$1" 2>>"$3"
	;;
keep) # SCRIPT WALL_TIME NAME
	identify "$$.$3"
	trap : HUP INT TERM PIPE
	boot >"$token/$pid.boot"
	echo "$id"
	exec >&2
	if [ "$2" -gt 0 ]; then timer "$2" & fi
	GRIDGATE_KEEPER=$id /bin/sh "$PWD/$1"
	setsid /bin/sh "$token/keeper" sweep "$id"
	;;
sweep)
	identify "$1"
	hunt KILL
	;;
list)
	processes=$(ps -e -ww -o pid= -o sid= -o stat= -o args=) || exit
	printf '%s\n' "$processes" | awk '$1 == $2 && NF == 9 && $6 == "keep" { print $1 "." $9, $3 }'
	;;
inquire)
	identify "$1"
	if keeper; then :
	elif ! ps -p $$ >/dev/null; then exit 1
	elif [ -n "$(members)" ]; then echo orphaned
	elif [ -e "$token/$pid.late" ]; then echo late
	elif [ -s "$token/$pid.boot" ] && now=$(boot) && [ "$now" != "$(cat "$token/$pid.boot")" ]; then echo rebooted
	else echo ended
	fi
	;;
cancel)
	identify "$1"
	detach end "$id" >/dev/null 2>&1
	;;
end)
	identify "$1"
	found=$(members astray)
	if keeper >/dev/null; then found="-$pid $found"; fi
	kill -s TERM -- $found
	kill -s CONT -- $found
	while [ $((grace -= 1)) -ge 0 ] && [ -n "$(members)" ]; do sleep 1; done
	hunt KILL
	;;
suspend)
	identify "$1"
	hunt STOP awake
	if keeper >/dev/null; then kill -s STOP "$pid"; fi
	;;
resume)
	identify "$1"
	found=$(members)
	if keeper >/dev/null; then found="$pid $found"; fi
	kill -s CONT $found 2>/dev/null || :
	;;
esac
