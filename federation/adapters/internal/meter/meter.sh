gg_clock() { read -r gg_clock gg_idle </proc/uptime; } 2>/dev/null

# Ends a subshell that has waited for the program, and prints what that used since gg_clock. Only a system call
# tells the children's peak memory, and it still does so after an exec.
gg_measure() {
	gg_since=${gg_clock-}
	gg_clock
	echo "clock $gg_since ${gg_clock-}"
	times
	PATH=/usr/bin:$PATH
	exec python3 -I -S -c 'import resource as r; print("peak", r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)'
} 2>/dev/null
