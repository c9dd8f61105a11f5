package redis

import (
	"embed"

	goredis "github.com/redis/go-redis/v9"
)

//go:embed lua
var sources embed.FS

var (
	commitScript   = script("", "keys", "commit")
	countersScript = script("no-writes", "counters")
	createScript   = script("", "keys", "create")
	adoptScript    = script("allow-oom", "keys", "adopt")
	snapshotScript = script("allow-oom", "keys", "snapshot")
	restoredScript = script("", "keys", "restored")
)

// script joins files under a shebang, with which Redis refuses a script that it has no room for before it runs, and never halfway.
func script(flags string, files ...string) *goredis.Script {
	text := "#!lua flags=" + flags + "\n"
	for _, file := range files {
		source, err := sources.ReadFile("lua/" + file + ".lua")
		if err != nil {
			panic(err)
		}
		text += string(source)
	}
	return goredis.NewScript(text)
}
