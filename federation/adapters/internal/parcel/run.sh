# Runs a gridgate job at another site, in a directory of its own. The lines above describe the job.
# The site may start several copies. The first unpacks the inputs, and the last to end prints the outputs.
gg_root=$(pwd)
gg_home=$gg_root/job
gg_state=$gg_root/state
gg_began=$(date +%s)

# The first outcome that is not a success stands.
gg_outcome() { (set -C; echo "$*" >"$gg_state/outcome") 2>/dev/null; }
gg_fail() { gg_outcome "$1"; exit 1; }

gg_pack() {
	cd "$gg_root" || exit 1
	gg_outcome exit 0
	cat state/copy*/used >state/used 2>/dev/null
	gg_outputs
}

gg_print() {
	for gg_path do
		shift
		[ -e "$gg_path" ] && set -- "$@" "$gg_path"
	done
	printf '\n%s\n' "$gg_marker"
	# What follows the archive says why it is not whole. Status 1 is only a file that changed.
	{ tar chf - state/outcome state/used "$@" 2>state/tar; [ $? -le 1 ] || cat state/tar; } | gzip -1
}

# The program is this subshell's only child, so that it can be measured.
gg_watch() {
	gg_clock
	(gg_program) &
	trap '' TERM INT HUP XCPU
	echo $! >"$gg_own/pid"
	wait $!
	gg_code=$?
	# This ends what the program has left. While its group has members, no other process can get its number.
	kill -0 $! 2>/dev/null || kill -s KILL -- "-$!" 2>/dev/null
	echo $gg_code >"$gg_own/code"
	gg_measure >"$gg_own/used"
}

# Once the program has ended, its number may be another job's.
gg_signal() {
	[ ! -e "$gg_own/code" ] && read -r gg_pid <"$gg_own/pid" && { kill -s "$1" -- "-$gg_pid" || kill -s "$1" "$gg_pid"; }
} 2>/dev/null

# gg_sleep ends its sleep too when it is told to end.
gg_sleep() {
	sleep "$1" &
	trap "kill $!; exit" TERM
	wait $!
}

gg_refresh_proxy() {
	while gg_sleep "$gg_refresh"; do
		curl -fsS -m 60 -K proxy.curl -o proxy.new && mv -f proxy.new proxy
	done
}

gg_ended() {
	if [ "$gg_wall" -gt 0 ] && [ $(($(date +%s) - gg_began + 2)) -ge "$gg_wall" ]; then
		gg_outcome time-limit
	fi
	gg_outcome system-cancelled
	gg_stopped=yes
}

mkdir -p state job || exit 1
gg_copy=1
until mkdir "state/copy$gg_copy" 2>/dev/null; do
	# A site that runs the script again must not run the program again.
	if [ "$gg_copy" -ge "$gg_copies" ]; then
		[ -d state/packing ] && gg_pack
		exit 0
	fi
	gg_copy=$((gg_copy + 1))
done

trap gg_ended TERM INT HUP XCPU
gg_helpers= gg_pid= gg_stopped= gg_own=$gg_state/copy$gg_copy
if [ "$gg_copy" = 1 ]; then
	[ ! -f in.tar ] || { tar xf in.tar && rm -f in.tar; } >&2 || gg_outcome refused
	(gg_prepare)
	[ -f state/outcome ] || : >state/sound
	: >state/ready
	if [ -f proxy.curl ] && command -v curl >/dev/null; then
		(umask 077; gg_refresh_proxy) >/dev/null 2>&1 &
		gg_helpers=$!
	fi
fi
until [ -f state/ready ] || [ -n "$gg_stopped" ]; do sleep 1; done

if [ -f state/sound ] && [ -z "$gg_stopped" ] && [ "$gg_copy" -le "$gg_processes" ]; then
	# A session of its own lets all of the program's children be ended, and nothing else.
	gg_setsid=$(command -v setsid)
	(gg_watch) >/dev/null &
	gg_watcher=$!
	if [ "$gg_wall" -gt 0 ]; then
		(gg_sleep "$gg_wall" && { gg_outcome time-limit; kill $$; }) >/dev/null 2>&1 &
		gg_helpers="$gg_helpers $!"
	fi
	[ -n "$gg_stopped" ] || wait "$gg_watcher"
	if [ -n "$gg_stopped" ]; then
		gg_signal TERM
		(gg_sleep 2 && gg_signal KILL) >/dev/null 2>&1 &
		gg_helpers="$gg_helpers $!"
		wait "$gg_watcher"
	elif ! read -r gg_code <"$gg_own/code"; then
		gg_outcome system-cancelled
	elif [ "$gg_code" != 0 ]; then
		gg_outcome exit "$gg_code"
	fi
	gg_signal KILL
fi
trap '' TERM INT HUP XCPU
[ -z "$gg_helpers" ] || kill $gg_helpers 2>/dev/null

: >"state/copy$gg_copy/ended"
set -- state/copy*/ended
if [ $# = "$gg_copies" ] && mkdir state/packing 2>/dev/null; then
	if [ -n "$gg_stopped" ] && [ -n "$GLOBUS_LOCATION" ] && command -v globus-url-copy >/dev/null; then
		# Globus delivers nothing of a job that it has ended.
		gg_pack >"$gg_state/out"
		globus-url-copy "file://$gg_state/out" "$gg_url" >&2
		cat "$gg_state/out"
	else
		gg_pack
	fi
	gg_tidy
fi
exit 0
