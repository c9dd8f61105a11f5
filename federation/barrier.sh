# Waits for the other parts of a multi-job, and then becomes the program. $ca holds the certificates that verify the
# gateway, and $patience is how many seconds it may stay silent.
fail() {
	echo "gridgate: $2" >&2
	exit "$1"
}
case $1 in
*/*) [ -f "$1" ] && [ -x "$1" ] ;;
*) if [ -f "$1" ]; then
	program=./$1
	shift
	set -- "$program" "$@"
	[ -x "$1" ]
else command -v "$1" >/dev/null; fi ;;
esac || fail 127 "$1 does not exist, or may not be run"
command -v curl >/dev/null || fail 125 "a part of a multi-job needs curl on its host"
trust=$(mktemp) || exit 125
printf %s "$ca" >"$trust"
while :; do
	# The address holds a pass, so it stays off the command line.
	reply=$(echo "url = \"$GRIDGATE_BARRIER&host=$(uname -n)\"" | curl -sS -K - -X POST -m 90 ${ca:+--cacert "$trust"} -w ' %{http_code}' 2>&1)
	case $reply in
	*' 202') ;;
	*' 200' | *' 4'[01]?) break ;;
	*) [ $((patience -= 1)) -ge 0 ] && sleep 1 || break ;;
	esac
done
rm -f "$trust"
case $reply in *' 200') ;; *) fail 125 "the barrier did not open: ${reply% *}" ;; esac
unset GRIDGATE_BARRIER
export GRIDGATE_HOSTS="${reply% *}"
exec "$@"
