# The records of a job whose worker sees its files.

gg_claim() {
	gg_stem=$gg_session.control/$gg_token
	(set -C && echo "$gg_id" >"$gg_stem.claim")
}

gg_fetch() { :; }

gg_return() { :; }

gg_record() { printf '%s\n' "$1" >"$gg_stem.draft" && mv -f "$gg_stem.draft" "$gg_stem.exit"; }
