package info_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-ldap/ldap/v3"

	"gridgate/certs"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testbed/slapd"
	"gridgate/internal/testenv"
)

// twin is a slapd that holds the gateway's entries, which it has checked against the GLUE schemas.
func twin(t testing.TB, g *rig.Gateway) (server *slapd.Server, ldif string) {
	t.Helper()
	ldif = search(t, g, "o=grid") + search(t, g, "o=glue")
	return slapd.Start(t, rig.FreePort(t), ldif), ldif
}

var filters = []string{
	discoverQuery, monitorQuery, hostQuery, "(&)", "(|)", "(objectClass=GlueTop)", "(objectClass=gluegeneraltop)",
	"(objectClass=MdsVo)", "(objectClass=GLUE2Entity)", "(objectClass=Glue*)", "(!(objectClass=GlueCE))", "(!(objectClass=nonsense))",
	"(!(objectClass=GlueVOView))", "(GlueCEName=DEFAULT)", "(GlueCEName= default )", "(GlueCEName~=default)", "(GlueCEName=)",
	"(!(GlueCEName=é))", "(GLUE2EntityName=DEFAULT)", "(GLUE2EntityName=Zürich,  a+b)", "(GLUE2EntityName=*, a*)",
	"(GlueCEUniqueID=local*gw*nomatch)", "(GlueCEUniqueID=LOCAL*gw*t)", "(GlueCEUniqueID=*gw*local*)", "(GlueCEName=west*west)", "(GlueCEName=*)",
	"(GlueCEStateFreeCPUs>=23)", "(GlueCEStateFreeCPUs>=4)", "(GlueCEStateFreeCPUs<=22)", "(GlueCEStateFreeCPUs>=-1)", "(GlueCEStateFreeCPUs=032)",
	"(GlueCEStateFreeCPUs<=99999999999999999999999)", "(!(GlueCEStateFreeCPUs>=many))", "(GlueCEStateFreeCPUs=3*)", "(!(GlueCEName>=a))",
	"(nonsense=1)", "(!(nonsense=1))", "(!(nonsense=*))", "(|(nonsense=1)(GlueCEName=west))", "(!(&(nonsense=1)(GlueCEName=west)))",
	"(!(GlueCEAccessControlBaseRule=VO:x))", "(!(GlueCEPolicyMaxWallClockTime<=60))", "(!(GlueCEInfoDataDir=*))",
	"(GlueCEName:=WEST)", "(GlueCEName:caseExactIA5Match:=WEST)", "(GlueCEName:caseExactIA5Match:=west)", "(GLUE2EntityName:caseIgnoreMatch:=WEST)",
	"(GlueCEName:caseExactMatch:=west)", "(GlueClusterUniqueID:dn:=localhost)", "(:dn:caseIgnoreMatch:=LOCAL)", "(:integerMatch:=22)", "(!(GlueCEName:nonsense:=x))",
}

var options = [][]string{
	{"-b", base, "-s", "base"}, {"-b", base, "-s", "one"}, {"-b", "o=grid", "-s", "one"}, {"-b", base, "-s", "children"},
	{"-b", "MDS-VO-NAME=Local, O=Grid", "-s", "base"}, {"-b", "GlueClusterUniqueID=LOCALHOST," + base},
	{"-b", "mds-vo-name=other,o=grid"}, {"-b", "GlueCEName=a,GlueCEName=b," + base}, {"-b", "o=other"}, {"-b", "no dn"}, {"-b", ""},
	{"-b", "", "-s", "base", "(objectClass=*)", "namingContexts", "supportedLDAPVersion"},
	{"-b", base, discoverQuery, "gluecename", "GlueCEStateFreeCPUs", "nonsense"}, {"-b", base, discoverQuery, "1.1"},
	{"-b", base, discoverQuery, "*", "GlueCEName"}, {"-b", base, "-A"}, {"-b", "o=grid", "-z", "1"}, {"-b", base, "-z", "2", discoverQuery},
	{"-b", base, "-MM"}, {"-b", base, "-E", "pr=100/noprompt", "(GlueCEName=none)"}, {"-b", base, "-e", "!1.2.3.4"},
	{"-b", base, "-D", "o=grid", "-w", "secret"}, {"-b", base, "-D", "o=grid"}, {"-b", base, "-ZZ"},
}

// outcome leaves out what may differ: the order and spelling of entries' names, and the words of a refusal.
func outcome(r rig.Result) []string {
	var entries []string
	for entry := range strings.SplitSeq(regexp.MustCompile(`(?m)^#.*\n`).ReplaceAllString(r.Stdout, ""), "\n\n") {
		entries = append(entries, strings.NewReplacer(`\2C`, `\,`, `\2B`, `\+`, `\5C`, `\\`).Replace(strings.TrimSpace(entry)))
	}
	slices.Sort(entries)
	return append(entries, regexp.MustCompile(`(?im)(\(\d+\)|Matched DN:.*)$`).FindAllString(strings.ToLower(r.Stderr), -1)...)
}

func TestLDAPAnswersAsSlapdDoes(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, func(c *config.Config) {
		c.Name, c.Backends[1].Publish = "Zürich, a+b", true
		c.Identity.VOs = []certs.VO{{Name: "testvo", Backends: []string{"west"}}}
	})
	peer, ldif := twin(t, g)
	testenv.WantEqual(t, values(ldif, "GlueCEName")+" "+values(ldif, "GlueCEInfoTotalCPUs"), "west default 22 32")
	testenv.WantEqual(t, values(ldif, "GlueVOViewLocalID")+" "+values(ldif, "GLUE2PolicyRule"), "testvo testvo vo:testvo vo:testvo")
	if strings.Contains(ldif, "east") {
		t.Error("a backend that is not published is named")
	}
	same := func(name string, args ...string) {
		t.Helper()
		ours, theirs := tool(t, g, name, g.LDAP, args...), tool(t, g, name, peer.URL, args...)
		if name != "ldapsearch" {
			ours.Stdout, theirs.Stdout = "", ""
		}
		if ours.Code != theirs.Code || !slices.Equal(outcome(ours), outcome(theirs)) {
			t.Errorf("%s %q:\n%+v\nand from slapd:\n%+v", name, args, ours, theirs)
		}
	}
	plain := []string{"-LLL", "-o", "ldif-wrap=no"}
	for _, filter := range filters {
		for _, root := range []string{"o=grid", "o=glue"} {
			same("ldapsearch", append(plain, "-b", root, filter, "1.1")...)
		}
	}
	for _, args := range options {
		same("ldapsearch", append(plain, args...)...)
	}
	for _, assertion := range []string{"o:GRID", "o:other", "GlueCEName:x", "nonsense:x", "GlueCEInfoTotalCPUs:x"} {
		same("ldapcompare", "o=grid", assertion)
	}
	// Debian's GLUE 2 schema does not derive its entities from top.
	same("ldapsearch", append(plain, "-b", "o=grid", "(objectClass=top)")...)
	same("ldapwhoami")

	// Each published attribute has the rules that the schema gives it.
	names := regexp.MustCompile(`(?m)^G\w+`).FindAllString(ldif, -1)
	slices.Sort(names)
	ours, theirs := dial(t, g.LDAP), dial(t, peer.URL)
	for _, name := range slices.Compact(names) {
		first, _, _ := strings.Cut(values(ldif, name), " ")
		for _, filter := range []string{"(" + name + ">=0)", "(" + name + "=" + ldap.EscapeFilter(strings.ToUpper(first)) + "*)"} {
			if a, b := count(t, ours, filter), count(t, theirs, filter); a != b {
				t.Errorf("%s finds %d entries, and at slapd %d", filter, a, b)
			}
		}
	}
}
