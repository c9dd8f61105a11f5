# The records and files of a job whose worker reaches them only through the gateway's URLs. A URL holds a
# pass, so it goes to curl through a pipe from a built-in command, and never as an argument.

# gg_http AREA ENCODED-PATH CURL-ARGUMENT... sets gg_status. It waits out a gateway that is away.
gg_http() {
	if [ "$1" = files ]; then gg_url=$gg_files_url; else gg_url=$gg_control_url; fi
	gg_url=${gg_url%%\?*}$2?${gg_url#*\?} gg_pause=1 gg_waited=0
	shift 2
	if [ -n "$gg_ca" ]; then set -- --cacert "$gg_work/ca" "$@"; fi
	while :; do
		gg_status=$(
			trap '' $gg_signals
			echo "url = \"$gg_url\"" |
				curl -q -K - -gs --connect-timeout 30 -y 120 -Y 1 -w '%{http_code}' "$@"
		) || gg_status="curl's error $?"
		case $gg_status in
		2??) return 0 ;;
		4?? | 507 | *' '2[36] | *' '60 | *' '77 | *' '127) return 1 ;;
		esac
		if [ "$gg_waited" -ge "$gg_patience" ]; then return 1; fi
		sleep $gg_pause
		gg_waited=$((gg_waited + gg_pause)) gg_pause=$((gg_pause < 16 ? gg_pause * 2 : 30))
	done
}

gg_put() {
	gg_area=$1 gg_name=$2 gg_source=$3
	shift 3
	gg_http "$gg_area" "$gg_name" -o /dev/null -T "$gg_source" "$@"
}

gg_leave() {
	if [ -n "${gg_renewer-}" ]; then kill "$gg_renewer"; fi
	cd / && chmod -R u+rwX "$gg_work"
	rm -rf "$gg_work"
}

gg_claim() {
	gg_work=$(mktemp -d "${TMPDIR:-/tmp}/gridgate.XXXXXXXXXX") || return
	trap gg_leave EXIT
	gg_session=$gg_work/job gg_stem=$gg_work/job.control/$gg_token gg_patience=600
	mkdir "$gg_session" "$gg_session.control" || return
	printf %s "$gg_ca" >"$gg_work/ca"
	echo "$gg_id $gg_work" >"$gg_stem.claim"
	# A claim that exists is this script's own if the reply to an earlier try was lost.
	gg_put control "$gg_token.claim" "$gg_stem.claim" -H 'If-None-Match: *' || {
		gg_http control "$gg_token.claim" -o "$gg_stem.holder" && [ "$(cat "$gg_stem.holder")" = "$gg_id $gg_work" ]
	} || return
	gg_patience=86400
}

# gg_get PATH ENCODED-PATH MODE
gg_get() {
	gg_outcome="fetch $1"
	true >"$gg_session/$1" && gg_http files "$2" -o "$gg_session/$1" && chmod "$3" "$gg_session/$1"
}

gg_get_proxy() {
	(umask 077 && true >"$gg_stem.proxy") && gg_http control proxy -o "$gg_stem.proxy" && mv -f "$gg_stem.proxy" "$gg_session.control/proxy"
}

gg_fetch() {
	gg_outcome='fetch the proxy' gg_status='no room'
	if ! { { [ -z "$gg_renewal" ] || gg_get_proxy; } && gg_inputs; }; then
		gg_outcome="$gg_outcome: $gg_status"
		return 1
	fi
	# What changes an input from here on must have a later time than the mark.
	: >"$gg_stem.fetched"
	sleep 0.02 2>/dev/null || sleep 1
	if [ -n "$gg_renewal" ]; then
		(while sleep "$gg_renewal"; do gg_get_proxy; done) >/dev/null 2>&1 &
		gg_renewer=$!
	fi
}

# Sends the files under a folder, but not the inputs that are as they came.
gg_send() {
	for gg_file in "$1"/* "$1"/.[!.]* "$1"/..?*; do
		gg_relative=${gg_file#"$gg_session"/}
		if [ -d "$gg_file" ] && [ ! -h "$gg_file" ]; then
			gg_send "$gg_file"
		elif [ -f "$gg_file" ] && ! gg_unchanged; then
			gg_put files "$(printf %s "$gg_relative" | od -An -v -tx1 | tr -d '\n' | tr -s ' ' %)" "$gg_file" ||
				gg_outcome="return $gg_relative: $gg_status"
		fi
	done
}

gg_unchanged() {
	gg_is_input "$gg_relative" && gg_newer=$(find "$gg_file" -cnewer "$gg_stem.fetched") && [ -z "$gg_newer" ]
}

gg_return() {
	if [ -n "$gg_scratch" ]; then rm -rf -- "$gg_session/$gg_scratch"; fi
	gg_send "$gg_session"
}

gg_record() { printf '%s\n' "$1" >"$gg_stem.exit" && gg_put control "$gg_token.exit" "$gg_stem.exit"; }
