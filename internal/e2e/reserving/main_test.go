// Package reserving_test makes and uses reservations as users do: with the commands, over WSRF, and from every front.
package reserving_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) { rig.Main(m) }

// site is a gateway as one user sees it.
type site struct {
	*rig.Gateway
	t    *testing.T
	user *pki.User
}

// start joins east and west by the link wire, and lets Alice and Bob reserve.
func start(t *testing.T, edits ...func(*config.Config)) site {
	t.Helper()
	t.Parallel()
	g := rig.Start(t, append(edits, func(c *config.Config) {
		c.Reservations.Lead = config.Duration(time.Second)
		c.Links = []config.Link{{Name: "wire", Between: []string{"east", "west"}, Capacity: 2e9}}
		c.Identity.Rules[0].Reserve, c.Identity.Rules[1].Reserve = true, true
	})...)
	return site{g, t, g.Alice}
}

func (s site) as(user *pki.User) site { return site{s.Gateway, s.t, user} }

func (s site) subtest(name string, test func(site)) {
	s.t.Run(name, func(t *testing.T) { test(site{s.Gateway, t, s.user}) })
}

// try runs a command line of plain words, in which URL stands for the gateway's.
func (s site) try(line string, more ...string) rig.Result {
	s.t.Helper()
	return s.Run(s.user, rig.Gridgate, append(strings.Fields(strings.Replace(line, "URL", s.URL, 1)), more...)...)
}

func (s site) do(line string, more ...string) string {
	s.t.Helper()
	result := s.try(line, more...)
	if result.Code != 0 {
		s.t.Fatalf("%s %q: %+v", line, more, result)
	}
	return strings.TrimSpace(result.Stdout)
}

func (s site) refused(code int, words, line string, more ...string) {
	s.t.Helper()
	if result := s.try(line, more...); result.Code != code || !strings.Contains(result.Stderr, words) {
		s.t.Errorf("%s %q gave %+v, want the exit status %d and %q", line, more, result, code, words)
	}
}

func decode[T any](s site, text string) (value T) {
	s.t.Helper()
	testenv.Check(s.t, json.Unmarshal([]byte(text), &value))
	return value
}

func (s site) reserve(flags string) reservation.Reservation {
	s.t.Helper()
	return decode[reservation.Reservation](s, s.do("reserve URL --json "+flags))
}

func (s site) write(name, text string) string {
	s.t.Helper()
	testenv.Check(s.t, os.WriteFile(filepath.Join(s.Dir, name), []byte(text), 0o644))
	return name
}

// newJobs lists the jobs that something submits.
func (s site) newJobs(submit func()) (ids []job.ID) {
	before := len(s.Jobs())
	submit()
	for _, j := range s.Jobs()[before:] {
		ids = append(ids, j.ID)
	}
	return ids
}

// tomorrow is some hours after a time that no test reaches.
var tomorrow = func() func(hours int) time.Time {
	base := time.Now().UTC().Add(24 * time.Hour).Truncate(time.Hour)
	return func(hours int) time.Time { return base.Add(time.Duration(hours) * time.Hour) }
}()

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }
