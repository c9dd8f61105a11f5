package accounting_test

import (
	"encoding/csv"
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
	"gridgate/internal/usage"
)

func TestMain(m *testing.M) { rig.Main(m) }

type site struct {
	*rig.Gateway
	t *testing.T
}

func start(t *testing.T, edits ...func(*config.Config)) site {
	t.Helper()
	t.Parallel()
	return site{rig.Start(t, edits...), t}
}

// as runs a client command, which must exit with a code, and returns all that it printed.
func (s site) as(user *pki.User, code int, verb string, args ...string) string {
	s.t.Helper()
	result := s.Run(user, rig.Gridgate, slices.Concat([]string{verb, s.URL}, args)...)
	if result.Code != code {
		s.t.Fatalf("%s %q gave %+v, want the exit status %d", verb, args, result, code)
	}
	return result.Stdout + result.Stderr
}

func (s site) admin(args ...string) string {
	s.t.Helper()
	result := s.Run(s.Admin, rig.Gridgate, append([]string{"admin", "-c", s.ConfigFile}, args...)...)
	return result.Stdout + result.Stderr
}

func wantWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), word) {
			t.Errorf("%q is missing from:\n%s", word, text)
		}
	}
}

func TestReportsAndExports(t *testing.T) {
	s := start(t)
	cleaned := s.Await(s.Submit(job.Spec{Name: "=1+1", Executable: "/bin/true", Queues: []string{"east"}})).ID
	s.as(s.Alice, 0, "clean", string(cleaned))
	s.Await(s.Submit(job.Spec{Name: "<&>", Executable: "/bin/false", Queues: []string{"west"}}))
	s.as(s.Bob, 0, "run", "--", "/bin/true")

	wantWords(t, s.admin("usage"), "USER ATTEMPTS", s.Alice.DN+" 2", s.Bob.DN+" 1")
	wantWords(t, s.admin("usage", "--by", "backend,user", "--owner", s.Alice.DN), "east "+s.Alice.DN+" 1", "west "+s.Alice.DN+" 1")
	wantWords(t, s.admin("usage", "--by", "backend", "--format", "csv"), "backend,attempts,", "east,1,", "west,2,")
	testenv.WantEqual(t, strings.Count(s.admin("usage", "--format", "apel"), "\n%%\n"), 3)
	testenv.WantEqual(t, s.admin("usage", "--json", "--to", "2001"), "[\n]\n")
	rows := testenv.Must(csv.NewReader(strings.NewReader(s.admin("usage", "--format", "csv"))).ReadAll())
	testenv.WantEqual(t, rows[1][slices.Index(rows[0], "name")], "'=1+1")

	var bobs []usage.Record
	testenv.Check(t, json.Unmarshal([]byte(s.as(s.Bob, 0, "usage", "--json")), &bobs))
	if len(bobs) != 1 || bobs[0].Owner != s.Bob.DN {
		t.Errorf("Bob reads the records %+v", bobs)
	}
	wantWords(t, s.as(s.Alice, 0, "usage"), "MONTH ATTEMPTS")
	wantWords(t, s.as(s.Bob, 1, "usage", "--owner", s.Alice.DN), "only an admin")
	wantWords(t, s.as(s.Stranger, 1, "usage"), s.Stranger.DN)
	wantWords(t, s.as(s.Bob, 2, "usage", "--from", "March"), "such as 2026")
	wantWords(t, s.as(s.Bob, 2, "usage", "--json", "--format", "ur"), "either")

	t.Run("Schema", func(t *testing.T) {
		document := s.admin("usage", "--format", "ur")
		testenv.WantEqual(t, strings.Count(document, "<JobUsageRecord>"), 3)
		lint := exec.Command(testenv.Program(t, "xmllint", "libxml2-utils"), "--noout", "--nonet", "--schema", testenv.Shared(t, "data/schemas/ogf/ur.xsd"), "-")
		lint.Stdin = strings.NewReader(document)
		if faults, err := lint.CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, faults)
		}
	})
}

func TestABudgetStopsItsHolderUntilItIsRaised(t *testing.T) {
	limit := func(slotHours float64) func(*config.Config) {
		return func(c *config.Config) {
			c.Accounting.Budgets = []usage.Budget{{Identity: "*", Per: usage.Ever, SlotHours: &slotHours}}
		}
	}
	s := start(t, limit(0.00001))
	s.as(s.Alice, 0, "run", "--", "/bin/sleep", "0.1")
	s.Restart()
	wantWords(t, s.as(s.Alice, 1, "run", "--", "/bin/true"), "is spent", "accounting.budgets")
	wantWords(t, s.as(s.Alice, 0, "usage", "--budgets"), "ever slot_hours", "0.00001 yes")
	wantWords(t, s.admin("usage", "--budgets"), s.Alice.DN)
	s.as(s.Bob, 0, "run", "--", "/bin/true")
	s.Reload(limit(1))
	s.as(s.Alice, 0, "run", "--", "/bin/true")
}
