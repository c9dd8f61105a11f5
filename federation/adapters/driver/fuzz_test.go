package driver

import (
	"log/slog"
	"strings"
	"testing"
)

func FuzzLine(f *testing.F) {
	f.Add("SUBMIT 7 SUCCESS https://example.org/1")
	f.Add("SUBMIT 7 - FAILURE no room")
	f.Add("CALLBACK 7 SUCCESS DONE:3")
	f.Fuzz(func(t *testing.T, line string) {
		waiter := make(chan reply, 1)
		p := &process{waiting: map[string]chan reply{"SUBMIT 7": waiter}, program: &program{log: slog.New(slog.DiscardHandler)}}
		p.told = func(_ *process, _ string, r reply) {
			if n, err := newsIn(r.info); err == nil && n.state == "" {
				t.Fatal("the news has no state")
			}
		}
		p.take(line)
		p.take(line) // a repeated reply must not block
		if words := strings.Fields(line); len(waiter) > 0 && (words[0] != "SUBMIT" || words[1] != "7" || (<-waiter).succeeded && !strings.Contains(line, "SUCCESS")) {
			t.Fatal("it was taken for another reply")
		}
	})
}
