// Package many_test drives sweeps, arrays, dependencies and wishes through a real gateway, with the real commands.
package many_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) { rig.Main(m) }

// site is a gateway, with what the tests do to it as Alice.
type site struct {
	*rig.Gateway
	t *testing.T
}

func start(t *testing.T, edits ...func(*config.Config)) *site {
	t.Helper()
	t.Parallel()
	return &site{rig.Start(t, edits...), t}
}

// exits runs a verb of gridgate against the site, which must exit with the code and say the words on standard error.
func (s *site) exits(code int, says, verb string, args ...string) (stdout string) {
	s.t.Helper()
	result := s.Run(s.Alice, rig.Gridgate, append([]string{verb, s.URL}, args...)...)
	if result.Code != code || !strings.Contains(result.Stderr, says) {
		s.t.Fatalf("%s %q gave %+v, want the exit status %d and %q", verb, args, result, code, says)
	}
	return strings.TrimSpace(result.Stdout)
}

func (s *site) do(verb string, args ...string) string {
	s.t.Helper()
	return s.exits(0, "", verb, args...)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	testenv.Check(t, json.Unmarshal([]byte(text), &value))
	return value
}

func (s *site) write(name, text string) string {
	s.t.Helper()
	testenv.Check(s.t, os.WriteFile(filepath.Join(s.Dir, name), []byte(text), 0o644))
	return name
}

func (s *site) holds(want string, name ...string) {
	s.t.Helper()
	text, err := os.ReadFile(filepath.Join(s.Dir, filepath.Join(name...)))
	testenv.Check(s.t, err)
	testenv.WantEqual(s.t, string(text), want)
}

func shell(script string) job.Spec {
	return job.Spec{Executable: "/bin/sh", Arguments: []string{"-c", script}, Stdout: "stdout"}
}

func sweepOf(members int64, spec job.Spec) job.Spec {
	spec.Sweep = &job.Sweep{Loops: []job.Loop{{Series: []job.Series{{Words: []string{"${N}"}, Step: 1, Count: members}}}}}
	return spec
}

// describe writes a job to a file, as JSON.
func (s *site) describe(name string, spec job.Spec) string {
	return s.write(name, string(testenv.Must(json.Marshal(spec))))
}

// TestOnOneGateway spares a gateway for each test that needs none of its own.
func TestOnOneGateway(t *testing.T) {
	g := start(t).Gateway
	for name, test := range map[string]func(*testing.T, *site){
		"rerun":     aMemberAndTheJobThatItLetDownAreRerun,
		"WSDL":      aClientMadeFromTheWSDLExplainsAndRestartsAJob,
		"arcsub":    arcsubGivesWishesAsVariables,
		"UNICORE":   unicoresSweepsRun,
		"login":     aMembersURLKeepsItsLoginAndItsNumber,
		"globusrun": globusrunGivesWishesAndSeesTheirRefusal,
	} {
		t.Run(name, func(t *testing.T) { test(t, &site{g, t}) })
	}
}
