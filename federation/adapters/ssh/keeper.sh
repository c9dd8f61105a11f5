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

# Prints a limit that the job's program has passed, if any. The shells that keep it are not counted.
passed() {
	ps -e -ww -o pid= -o ppid= -o nlwp= -o rss= -o stat= -o args= | awk -v members=" $(members | tr '\n' ' ')" -v token="$token" \
		-v cpu_time="$cpu_time" -v memory="$memory" -v processes="$processes" '
		index(members, " " $1 " ") {
			parent[$1] = $2; threads[$1] = $3; rss[$1] = $4
			role[$1] = index($0, token "/keeper ") ? "keeper" : index($0, token "/script.") ? "script" : "program"
		}
		END {
			for (p in rss) {
				if (role[p] == "keeper" || role[p] == "program" && role[parent[p]] == "keeper") continue
				file = "/proc/" p "/stat"
				if ((getline line <file) > 0) { sub(/.*\) /, "", line); split(line, f); ticks += f[12] + f[13] + f[14] + f[15] }
				close(file)
				if (role[p] == "program") { tasks += threads[p]; resident += rss[p]; own[p] = rss[p] }
			}
			# Pages that processes share must count once, which costs more to learn.
			if (memory > 0 && resident * 1024 > memory) for (p in own) {
				file = "/proc/" p "/smaps_rollup"
				while ((getline line <file) > 0) if (split(line, f) && f[1] == "Pss:") own[p] = f[2]
				close(file)
				shares += own[p]
			}
			if (shares * 1024 > memory) print "memory"
			else if (processes > 0 && tasks > processes) print "processes"
			else if (cpu_time > 0 && ticks > cpu_time * 100) print "cpu_time"
		}'
}

over_quota() { [ "$disk" -gt 0 ] && du -sk "$token"/job/*/ 2>/dev/null | awk -v most="$disk" '$NF !~ /\.control\/$/ && $1 * 1024 > most { over = 1 } END { exit !over }'; }

# The first limit that is passed stands.
blame() { [ -e "$token/$pid.passed" ] || eval "echo passed $1 \$$1" >"$token/$pid.passed"; }

# Looks from a session of its own, which is not the job's. A slow look earns a longer rest.
watch() {
	rest=1
	while sleep "$rest"; do
		began=$(date +%s)
		setsid /bin/sh "$token/keeper" look "$id"
		rest=$(($(date +%s) - began))
		rest=$((rest > 1 ? rest * 10 : 1))
	done
}

# Becomes a command under resource limits. The host's own stay where they are lower.
confine() {
	{
		[ "$cpu_time" = 0 ] || ulimit -t $((cpu_time + 5))
		[ "$data_bytes" = 0 ] || ulimit -d $((data_bytes / 1024))
		[ "$file_bytes" = 0 ] || ulimit -f $((file_bytes / 512))
		if [ "$more_tasks" != 0 ]; then
			tasks=$(($(ps -L -U "$(id -u)" -o pid= | wc -l) + more_tasks))
			ulimit -u $tasks || ulimit -p $tasks
		fi
		[ "$nice" = 0 ] || ulimit -e 0 || prlimit --pid $$ --nice=0
	} 2>/dev/null
	now=$(nice)
	exec nice -n $((nice > now ? nice - now : 0)) "$@"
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
start) # NAME WALL_TIME LOG SCRIPT_BYTES THIS_TEXT LIMITS, and the job's script as input
	token=${1#*-}
	script=$token/script.$$
	cat >"$script" && printf '%s' "$5" >"$script.keeper" && mv -f "$script.keeper" "$token/keeper" || exit
	[ "$(wc -c <"$script")" -eq "$4" ] || exit
	[ -z "$6" ] || echo "$6" >"$token/limits" || exit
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
	if [ -f "$token/limits" ]; then
		. "./$token/limits"
		if [ "$cpu_time$memory$processes$disk" != 0000 ]; then watch & fi
		GRIDGATE_KEEPER=$id /bin/sh "$token/keeper" confine "$token" /bin/sh "$PWD/$1"
		if over_quota; then blame disk; fi
	else
		GRIDGATE_KEEPER=$id /bin/sh "$PWD/$1"
	fi
	setsid /bin/sh "$token/keeper" sweep "$id"
	;;
confine) # TOKEN COMMAND...
	. "./$1/limits"
	shift
	confine "$@"
	;;
look)
	identify "$1"
	. "./$token/limits"
	resource=$(passed)
	if [ -z "$resource" ] && over_quota; then resource=disk; fi
	# A limit is hard, so there is no grace.
	if [ -n "$resource" ]; then
		blame "$resource"
		hunt KILL
	fi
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
	elif [ -s "$token/$pid.passed" ]; then cat "$token/$pid.passed"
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
