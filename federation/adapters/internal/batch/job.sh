# The part of a job's script that is the same for all jobs. The gateway adds the job's own functions and
# variables, and those that reach its records: gg_claim, gg_fetch, gg_return and gg_record.

# Sets gg_program. A bare name is the first that may be run, in the working directory and then on PATH.
gg_find() {
	case $gg_executable in
	/*) gg_places=/: ;;
	*/*) gg_places=.: ;;
	*) gg_places=.:$PATH: ;;
	esac
	gg_fault=missing
	while [ -n "$gg_places" ]; do
		gg_place=${gg_places%%:*} gg_places=${gg_places#*:}
		case $gg_place in
		/) gg_program=$gg_executable ;;
		/*) gg_program=$gg_place/$gg_executable ;;
		.) gg_program=$PWD/$gg_executable ;;
		*) gg_program=$PWD/$gg_place/$gg_executable ;;
		esac
		if [ -f "$gg_program" ] && [ -x "$gg_program" ]; then return; fi
		if [ -e "$gg_program" ]; then gg_fault=denied; fi
	done
	gg_fail $gg_fault
}

gg_fail() {
	echo "$*" >&9
	exit
}

# The site's own limit stays where it is lower.
gg_limit() { ulimit "$@" 2>/dev/null; }

# Becomes a program, or leaves a mark that tells a failed exec from the program's own 126 or 127.
gg_become() {
	trap ': >"$gg_stem.unstarted"' EXIT
	if [ -z "${BASH_VERSION-}" ]; then exec "$@"; fi
	# A subshell of bash ends at a failed exec, without its trap.
	exec "$BASH" --posix -c 'shopt -s execfail; command exec "$@"; gg_code=$?; : >"$0"; exit $gg_code' "$gg_stem.unstarted" "$@"
}

# Runs one process and prints how it ended. Only the shell's remark on a death by a signal tells that from
# an exit code over 128, and it makes none for SIGINT and SIGPIPE. Bash makes none at all inside $( ).
gg_copy() {
	{
		trap : $gg_signals
		exec 2>&1
		(
			exec <"$gg_stdin" >&4 2>&5 4>&- 5>&- 9>&-
			gg_exec
		)
		echo "=$?"
	} | gg_judge
}

# A signal that is caught, rather than ignored, would cut a read short.
gg_judge() {
	trap '' $gg_signals
	gg_said=
	while read -r gg_line; do gg_said=$gg_said$gg_line; done
	gg_code=${gg_said##*=}
	if [ -e "$gg_stem.unstarted" ]; then
		if [ "$gg_code" = 127 ]; then echo interpreter; else echo denied; fi
		return
	fi
	case $gg_said in
	=130 | =141 | ?*=129 | ?*=1[3-9][0-9]) echo "signal $gg_code" ;;
	?*=2[5-9][0-9] | ?*=3[0-9][0-9]) echo "signal $((gg_code - 128))" ;;
	*=[0-9]*) echo "exit $gg_code" ;;
	*) echo killed ;;
	esac
}

# Of several copies, the first that does not exit 0 gives the outcome.
gg_copies() {
	if [ "$gg_count" = 1 ]; then
		gg_copy
		return
	fi
	{
		while [ "$gg_count" -gt 0 ]; do
			(trap : $gg_signals && gg_copy) &
			gg_count=$((gg_count - 1))
		done
		wait
	} | {
		trap '' $gg_signals
		gg_first='exit 0'
		while read -r gg_line; do
			if [ "$gg_first" = 'exit 0' ]; then gg_first=$gg_line; fi
		done
		echo "$gg_first"
	}
}

gg_eval() { eval "$gg_prologue"; }

# Runs in a subshell, so that the job's environment is not the script's. Its last line is the outcome.
gg_run() {
	trap : $gg_signals
	exec 9>&1 >&2
	gg_prepare
	cd -- "$gg_directory" || gg_fail directory
	gg_export
	if [ -n "$gg_prologue" ]; then
		echo prologue >&9
		gg_eval >"$gg_stem.prologue" 2>&1 9>&- || exit
		set +eu
		echo killed >&9
	fi
	gg_find
	if [ -n "$gg_launcher" ]; then
		gg_found=$(PATH=$PATH:$gg_path && command -v "$gg_launcher") || gg_fail launcher "$gg_launcher"
		gg_launcher=$gg_found
	fi
	if [ ! -r "$gg_stdin" ] || [ -d "$gg_stdin" ]; then gg_fail stdin; fi
	# Appending lets copies, and the two streams, share a file.
	{ $gg_append || true >"$gg_stdout"; } && command exec 4>>"$gg_stdout" || gg_fail stdout
	{ $gg_append || true >"$gg_stderr"; } && command exec 5>>"$gg_stderr" || gg_fail stderr
	gg_clock
	gg_copies >&9
	# What a launcher starts need not be a child of this script.
	[ -n "$gg_launcher" ] || gg_measure >"$gg_stem.used"
}

# Turns the site's notice of the job's end, $2, into the SIGTERM that programs expect. It ignores $1.
gg_relay() {
	(
		trap '' "$1"
		trap 'kill -s TERM 0; exit' "$2"
		while kill -0 $$; do sleep 1; done
	) >/dev/null 2>&1 &
}

gg_main() {
	gg_path=$PATH gg_mood=calm gg_signals=
	for gg_signal in HUP INT TERM USR1 USR2 XCPU; do
		case $gg_ignored in
		*"$gg_signal"*) trap '' "$gg_signal" ;;
		*) gg_signals="$gg_signals $gg_signal" ;;
		esac
	done
	gg_claim || exit 1
	trap gg_mood=disturbed $gg_signals
	if gg_fetch; then
		(gg_run) >"$gg_stem.outcome"
		gg_outcome=
		while read -r gg_line; do gg_outcome=$gg_line; done <"$gg_stem.outcome"
		if [ "$gg_outcome" = prologue ]; then gg_outcome="prologue $(tail -c 300 "$gg_stem.prologue")"; fi
		gg_return
	fi
	gg_used=
	if [ -f "$gg_stem.used" ]; then
		while read -r gg_line; do gg_used="$gg_used $gg_line"; done <"$gg_stem.used"
	fi
	gg_record "used $gg_used
$gg_mood ${gg_outcome:-killed}
end"
	# Batch systems give other codes a meaning: Grid Engine runs a job again after 99, and holds it after 100.
	[ "$gg_outcome" = 'exit 0' ] || exit 1
	exit 0
}
