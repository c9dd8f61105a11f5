package setup_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"gridgate/internal/config"
	"gridgate/internal/setup"
	"gridgate/internal/testenv"
)

func read(path string) string { return string(testenv.Must(os.ReadFile(path))) }

func fromARC(t testing.TB, text string) (*setup.Draft, error) {
	dir := t.TempDir()
	testenv.Check(t, os.WriteFile(filepath.Join(dir, "arc.conf"), []byte(text), 0o644))
	return setup.FromARC(dir, filepath.Join(dir, "arc.conf"))
}

func TestAWholeSiteHoweverItsFileWasSaved(t *testing.T) {
	plain := read("testdata/arc.conf")
	for name, text := range map[string]string{
		"plain":    plain,
		"Windows":  "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":   testenv.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)),
		"indented": strings.NewReplacer("\n", " \n\t", " = ", "\u00a0=").Replace(plain),
		"quoted":   strings.NewReplacer("slurm short", `"SLURM short"`, "physics * * *", `"physics" "*" "*" "*"`).Replace(plain),
	} {
		t.Run(name, func(t *testing.T) {
			d := testenv.Must(fromARC(t, text))
			d.Config.User = "" // which depends on this host's accounts
			testenv.WantEqual(t, string(testenv.Must(d.Config.Brief())), read("testdata/gridgate.yaml"))
			testenv.WantEqual(t, d.Files, map[string]string{"bans": "# From denyaccess = blocked\n\"/DC=org/DC=example/CN=Mallory M\"\n"})
			testenv.WantEqual(t, d.Left[2:], []string{
				"line 28: of [lrms], not carried over: boinc_db_pass",
				"line 29: lrms: there is no default queue: a job that names none may run in any that its owner may use",
				"line 36: sessiondir: not carried over: there is one session_dir, for all accounts",
				"line 55: [arex/jura] is not carried over (see gridgate admin usage)",
				"line 63: of [queue:short], not carried over: maxwalltime (see the batch system's own limit)",
			})
		})
	}
	testenv.Must(config.Load("testdata/gridgate.yaml"))
}

// site has the queues a and b. Its text is completed by what comes under each of its last four headers.
const site = `[common]
x509_voms_dir = testdata/vomsdir
[lrms]
lrms = fork
[arex]
controldir = testdata/control
[authgroup:all]
all = yes
[authgroup:alice]
subject = /CN=alice
[authgroup:vo]
voms = vo * * *
[authgroup:g]
%s
[mapping]
%s
[arex/ws/jobs]
%s
[queue:a]
[queue:b]
%s
`

func TestNoRuleGrantsMoreThanARCDid(t *testing.T) {
	const bob, mapfile = "subject = /CN=bob\n", "map_with_file = all testdata/grid-mapfile\n"
	for name, c := range map[string]struct{ group, mapping, access, queue, rules, left string }{
		"everybody":                 {group: "all = yes", rules: "* u"},
		"nobody":                    {group: "all = no", left: "no user of the site is mapped"},
		"a group with any role":     {group: "voms = vo /vo/sub * *", rules: "/vo/sub/Role=* u"},
		"a group by its last name":  {group: "voms = vo sub admin *", rules: "/vo/sub/Role=admin u"},
		"a group with no role":      {group: `voms = vo /vo "" *`, rules: "/vo u"},
		"any VO":                    {group: "voms = * * * *", rules: "/* u"},
		"no role in any group":      {group: "voms = vo * NULL *", left: "for no role in any group"},
		"a capability":              {group: "voms = vo * * big", left: "for a capability"},
		"another VO's group":        {group: "voms = vo /other * *", left: "not one of its VO"},
		"a star in a DN":            {group: "subject = /CN=*.example.org", left: "with no star"},
		"an exception":              {group: bob + "-subject = /CN=eve\nall = yes", rules: "/CN=bob u", left: "only up to this line"},
		"a complement":              {group: "!subject = /CN=eve\n+" + bob, rules: "/CN=bob u", left: "!subject: not carried over"},
		"a plugin":                  {group: "plugin = 10 /bin/true\n" + bob, rules: "/CN=bob u", left: "plugin: not carried over"},
		"a list":                    {group: "file = testdata/grid-mapfile", rules: "/DC=org/DC=example/CN=Alice A u; /DC=org/DC=example/CN=bob u", left: "read once"},
		"a list that is gone":       {group: "file = testdata/absent", left: "cannot be read"},
		"any issuer":                {group: "authtokens = * * * * *", left: "needs one issuer"},
		"another scope":             {group: "authtokens = * https://i.example.org * storage.read *", left: "compute scopes"},
		"a token's group":           {group: "authtokens = * https://i.example.org * * /vo", rules: "https://i.example.org /vo u", left: "a token must now be for"},
		"mapped, but not admitted":  {group: bob, access: "allowaccess = alice", left: "no user"},
		"admitted, of all":          {group: "all = yes", access: "allowaccess = alice vo", rules: "/CN=alice u; /vo/* u"},
		"admitted only in the VO":   {group: bob, access: "allowaccess = vo", rules: "/CN=bob /vo/* u"},
		"the rest denied":           {group: "all = yes", access: "allowaccess = alice\ndenyaccess = all", rules: "/CN=alice u"},
		"denied by a plugin":        {group: "plugin = 1 /x", mapping: "map_to_user = all u", access: "allowaccess = alice\ndenyaccess = g\nallowaccess = vo", rules: "/CN=alice u", left: "nobody is admitted by the lines after"},
		"a queue for one":           {group: "authgroup = alice\n" + bob, queue: "allowaccess = alice", rules: "/CN=alice u; /CN=bob u a"},
		"a queue for one of a VO":   {group: "authgroup = vo", queue: "allowaccess = alice", rules: "/CN=alice /vo/* u; /vo/* u a"},
		"a queue closed to one":     {group: "authgroup = alice\n" + bob, queue: "denyaccess = alice", rules: "/CN=alice u a; /CN=bob u"},
		"closed to some of a rule":  {group: bob, queue: "denyaccess = vo", rules: "/CN=bob /vo/* u a; /CN=bob u a", left: "b is also closed"},
		"the first mapping wins":    {mapping: "map_to_user = alice x\nmap_to_user = alice y", rules: "/CN=alice x"},
		"the last mapping wins":     {mapping: "map_to_user = alice x\npolicy_on_map = continue\nmap_to_user = vo y", rules: "/CN=alice x", left: "only up to this line"},
		"a grid-mapfile":            {mapping: mapfile, rules: "testdata/grid-mapfile"},
		"part of a grid-mapfile":    {group: "subject = /DC=org/DC=example/CN=bob", mapping: mapfile, access: "allowaccess = g", rules: "/DC=org/DC=example/CN=bob bob", left: "read once"},
		"a grid-mapfile on a queue": {mapping: mapfile, queue: "allowaccess = alice", rules: "/DC=org/DC=example/CN=Alice A alice a; /DC=org/DC=example/CN=bob bob a", left: "read once"},
		"a pool that is gone":       {mapping: "map_to_pool = vo testdata/absent", left: "its accounts cannot be read"},
	} {
		t.Run(name, func(t *testing.T) {
			d := testenv.Must(fromARC(t, fmt.Sprintf(site, c.group, cmp.Or(c.mapping, "map_to_user = g u"), c.access, c.queue)))
			var rules []string
			for _, r := range d.Config.Identity.Rules {
				testenv.Check(t, r.Validate())
				rules = append(rules, strings.Join(strings.Fields(fmt.Sprintln(r.DN, r.FQAN, r.Issuer, r.Subject, r.Group, r.Account, strings.Join(r.Backends, " "))), " "))
			}
			if file := d.Config.Identity.Gridmap; file != "" && d.Files[file] == "" {
				rules = append(rules, file)
			}
			testenv.WantEqual(t, strings.Join(rules, "; "), c.rules)
			if left := strings.Join(d.Left, "\n"); !strings.Contains(left, c.left) {
				t.Errorf("%q is not among what is left:\n%s", c.left, left)
			}
		})
	}
}

func TestEachBatchSystem(t *testing.T) {
	for lines, want := range map[string]string{
		"lrms = fork\n[queue:default]\ntotalcpus = 6":                                       "name: defaultqueue type: fork publish: true slots: 6",
		"lrms = sge\nsge_root = /sge\nsge_jobopts = -P grid\n[queue:all.q]":                 "name: all.q type: gridengine publish: true queue: all.q flags: [-P, grid] tools_env: SGE_ROOT: /sge",
		"lrms = condor\ncondor_config = /c\n[queue:pool]":                                   "name: pool type: htcondor publish: true tools_env: CONDOR_CONFIG: /c",
		"lrms = pbspro\npbs_bin_path = /usr/bin\n[queue:q]\n[arex]\nshared_filesystem = no": "name: q type: pbs publish: true queue: q shared_fs: false",
	} {
		_, backends, _ := strings.Cut(string(testenv.Must(testenv.Must(fromARC(t, "[lrms]\n"+lines)).Config.Brief())), "backends:\n  - ")
		testenv.WantEqual(t, strings.Join(strings.Fields(backends), " "), want)
	}
}

func TestAFileThatCannotBeReadIsRefusedByItsLine(t *testing.T) {
	const sound = "[queue:q]\n[lrms]\nlrms = slurm\n[arex]\n"
	for text, words := range map[string]string{
		"":                              "is not a compute element's arc.conf",
		"lrms = slurm":                  "line 1: lrms comes before any [block]",
		"[grid-manager]":                "line 1: [grid-manager] is a block of ARC 5",
		"[queue:q]\n[lrms]\nlrms = lsf": `line 3: gridgate has no backend for the lrms "lsf"`,
		sound + "denyaccess blocked":    "line 5: this is neither",
		sound + "[arex/ws/jobs]\ndenyaccess = Blocked": "line 6: there is no [authgroup:Blocked]",
		sound + "# M\xfcller\nuser = M\xfcller":        "line 6 is not in UTF-8",
		sound + "[lrms]":                               "line 5: [lrms] is already on line 2",
		sound + "maxjobs = 1,000":                      `line 5: maxjobs is "1,000", and must be at most 5 whole numbers`,
		sound + "defaultttl = 7d":                      "line 5: defaultttl",
		sound + "shared_filesystem = nope":             "must be yes or no",
		sound + "[mapping]\nmap_to_user = u":           "line 6: map_to_user",
	} {
		_, err := fromARC(t, text)
		testenv.WantError(t, err, words)
	}
}
