package overload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"gridgate/internal/testenv"
)

const mostBody = 1 << 20

var (
	limits     = Limits{RequestsPerSecond: 1000, RequestBurst: 1000, BodyBytes: mostBody, Handshake: time.Minute}
	alice, bob = CallerOf("alice", ""), CallerOf("bob", "")
)

func admit(t *testing.T, g *Gate, caller Caller) *Pass {
	return testenv.Must(g.Admit(t.Context(), caller))
}

// send reads a body in the background. Its channel is empty for as long as that waits.
func send(t *testing.T, p *Pass, body io.Reader, length int64) chan error {
	done := make(chan error, 1)
	go func() {
		_, err := p.ReadBody(t.Context(), body, length)
		done <- err
	}()
	synctest.Wait()
	return done
}

func sendWhole(t *testing.T, p *Pass, size int) chan error {
	return send(t, p, strings.NewReader(strings.Repeat("x", size)), int64(size))
}

func TestEachCallerHasItsOwnRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(Limits{RequestsPerSecond: 2, RequestBurst: 3})
		admitted := func(caller Caller) (n int) {
			for ; ; n++ {
				p, err := g.Admit(t.Context(), caller)
				if p.End(); err != nil {
					testenv.WantError(t, err, "limits.requests_per_second")
					return n
				}
			}
		}
		got := []int{
			admitted(alice), admitted(CallerOf("alice", "192.0.2.1:1")), admitted(bob),
			admitted(CallerOf("", "192.0.2.1:1")), admitted(CallerOf("", "[::ffff:192.0.2.1]:2")),
			admitted(CallerOf("", "[2001:db8::1]:1")), admitted(CallerOf("", "[2001:db8::2]:1")), admitted(CallerOf("", "[2001:db8:1::1]:1")),
		}
		time.Sleep(time.Second)
		testenv.WantEqual(t, append(got, admitted(alice)), []int{3, 0, 3, 3, 0, 3, 0, 3, 2})
	})
}

func TestTheTableIsBoundedAndKeepsTheActive(t *testing.T) {
	g, now := NewGate(limits), time.Now()
	first, _ := g.note(alice, now)
	for i := range 5 * remembered {
		if g.note(CallerOf(fmt.Sprint(i), ""), now); i%(remembered/2) == 0 {
			g.note(alice, now)
		}
	}
	if last, _ := g.note(alice, now); last != first || len(g.recent)+len(g.older) > 2*remembered {
		t.Errorf("the table has %d callers, and kept the active one: %v", len(g.recent)+len(g.older), last == first)
	}
}

func TestAFloodWaitsOnlyWhileAnotherCallerIsActive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(limits)
		for turns := admit(t, g, alice).account.turns; len(turns) < cap(turns); {
			turns <- struct{}{}
		}
		waits := func(caller Caller) bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			_, err := g.Admit(ctx, caller)
			return err != nil
		}
		got := []bool{waits(alice), waits(bob), waits(alice), waits(bob)}
		time.Sleep(activeFor)
		testenv.WantEqual(t, append(got, waits(alice)), []bool{false, false, true, false, false})
	})
}

func TestLargeBodiesTakeTurnsAndSmallOnesPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(limits)
		first, second := admit(t, g, alice), admit(t, g, bob)
		testenv.Check(t, <-sendWhole(t, first, mostBody))
		poll, cancel := first.Yielding(t.Context())
		defer cancel()
		testenv.Check(t, <-sendWhole(t, admit(t, g, alice), SmallBody))
		testenv.Check(t, poll.Err())

		waits := sendWhole(t, second, mostBody)
		if len(waits) > 0 || poll.Err() == nil {
			t.Fatal("a second large body did not wait, or the long poll did not give way")
		}
		first.Reply(2 * mostBody) // its client may now read as slowly as it likes
		testenv.Check(t, <-waits)
		testenv.WantError(t, <-sendWhole(t, admit(t, g, alice), mostBody), "limits.concurrent_body_bytes")

		first.End()
		second.End()
		if m := g.memory; !m.work.TryAcquire(m.unit) || !m.kept.TryAcquire(keptUnits*m.unit) {
			t.Error("memory was not given back")
		}
	})
}

func TestStalledBodiesHoldUpOnlyTheirOwnCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(limits)
		stalled, sender := io.Pipe()
		defer sender.Close()
		for i := range 2 * keptUnits {
			send(t, admit(t, g, alice), stalled, mostBody)
			send(t, admit(t, g, CallerOf("", fmt.Sprintf("192.0.2.%d:1", i))), stalled, mostBody)
		}
		testenv.WantEqual(t, len(sendWhole(t, admit(t, g, bob), mostBody)), 1)
	})
}

type trickle struct{}

func (trickle) Read([]byte) (int, error) {
	time.Sleep(time.Second)
	return 1, nil
}

func TestABodyIsReadWholeOrRefusedByName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(limits)
		read := func(body io.Reader, length int64) (int, error) {
			p := admit(t, g, alice)
			defer p.End()
			data, err := p.ReadBody(t.Context(), body, length)
			return len(data), err
		}
		for _, size := range []int{0, SmallBody, SmallBody + 1, mostBody} {
			testenv.WantEqual(t, testenv.Must(read(strings.NewReader(strings.Repeat("x", size)), -1)), size)
		}
		_, err := read(strings.NewReader(strings.Repeat("x", mostBody+1)), -1)
		testenv.WantError(t, err, "limits.body_bytes")
		_, err = read(iotest.ErrReader(errors.New("it was read")), mostBody+1)
		testenv.WantError(t, err, "limits.body_bytes")
		_, err = read(strings.NewReader("x"), 2)
		testenv.WantError(t, err, "cut short")
		_, err = read(trickle{}, mostBody)
		testenv.WantError(t, err, "limits.handshake")
	})
}

func TestASmallRequestThatGrowsWaitsForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(limits)
		testenv.Check(t, <-sendWhole(t, admit(t, g, alice), mostBody))
		p := admit(t, g, bob)
		testenv.Check(t, p.Expand(t.Context(), mostBody, func(int64) bool { return false }))
		testenv.WantError(t, p.Expand(t.Context(), mostBody, func(int64) bool { return true }), "limits.concurrent_body_bytes")
		var tally Tally
		tally.Allow(mostBody, 1)
		tally.Add(SmallResult)
		testenv.Check(t, tally.Next(p.In(t.Context())))
		tally.Add(1)
		testenv.WantError(t, tally.Next(p.In(t.Context())), "limits.concurrent_body_bytes")
	})
}

func BenchmarkAdmit(b *testing.B) {
	for name, callers := range map[string][]Caller{"alone": {alice}, "contested": {alice, bob}} {
		b.Run(name, func(b *testing.B) {
			g := NewGate(Limits{RequestsPerSecond: 1 << 30, RequestBurst: 1 << 30})
			for i := 0; b.Loop(); i++ {
				testenv.Must(g.Admit(context.Background(), callers[i%len(callers)])).End()
			}
		})
	}
}
