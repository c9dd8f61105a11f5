package setup

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"gridgate/certs"
	"gridgate/internal/config"
	"gridgate/internal/setup/arcconf"
)

// migration carries one arc.conf over. What it does not ask the file for, it lists as left.
type migration struct {
	*Draft
	file                    arcconf.File
	path                    string
	common, arex, lrms, web *arcconf.Block
	// perUser is how many jobs of one identity may run, or zero.
	perUser int64
	groups  map[string]*authgroup
	copied  []copiedList
	remarks []remark
	errs    []error
}

type remark struct {
	line int
	text string
}

// FromARC drafts a configuration in dir that does what an ARC CE's does, as far as it can be said.
func FromARC(dir, path string) (*Draft, error) {
	file, err := arcconf.Read(path)
	if err != nil {
		return nil, err
	}
	m := &migration{
		Draft: newDraft(dir), file: file, path: path,
		common: file.Block("common"), arex: file.Block("arex"), lrms: file.Block("lrms"), web: file.Block("arex/ws"),
	}
	if err := m.carryQueues(); err != nil {
		return nil, err
	}
	m.carryHost()
	m.carryLimits()
	m.carryUsers()
	m.listTheRest()
	return m.Draft, errors.Join(m.errs...)
}

// remark tells the admin what became of an option. It quotes no value, since some are passwords.
func (m *migration) remark(o *arcconf.Option, format string, args ...any) {
	m.remarks = append(m.remarks, remark{o.Line, o.Name + ": " + fmt.Sprintf(format, args...)})
}

func (m *migration) refuse(o *arcconf.Option, wanted string) {
	m.errs = append(m.errs, fmt.Errorf("%s line %d: %s is %q, and must be %s", m.path, o.Line, o.Name, o.Value, wanted))
}

// numbers gives an option's first few, with zero for one that is absent or -1, which both mean no limit.
func (m *migration) numbers(o *arcconf.Option, count int) []int64 {
	numbers := make([]int64, count)
	for i, word := range strings.Fields(o.Value) {
		number, err := strconv.ParseInt(word, 10, 32)
		if err != nil || number < -1 || i >= count {
			m.refuse(o, map[bool]string{true: "a whole number", false: fmt.Sprintf("at most %d whole numbers", count)}[count == 1])
			break
		}
		numbers[i] = max(number, 0)
	}
	return numbers
}

func (m *migration) number(name string, blocks ...*arcconf.Block) int64 {
	return m.numbers(arcconf.Find(name, blocks...), 1)[0]
}

// isNo reads an option whose default is yes.
func (m *migration) isNo(o *arcconf.Option) bool {
	if !slices.Contains([]string{"", "yes", "no"}, strings.ToLower(o.Value)) {
		m.refuse(o, "yes or no")
	}
	return strings.EqualFold(o.Value, "no")
}

func (m *migration) carryHost() {
	c := m.Config
	file := func(name, usual string) string {
		return cmp.Or(arcconf.Find(name, m.web, m.arex, m.common).Value, filepath.Join(GridSecurity, usual))
	}
	c.TLS = config.TLS{Cert: file("x509_host_cert", "hostcert.pem"), Key: file("x509_host_key", "hostkey.pem"), CADir: file("x509_cert_dir", "certificates")}
	m.believeVOMS(file("x509_voms_dir", "vomsdir"))

	port := "443"
	c.Hostname = arcconf.Find("hostname", m.common).Value
	if o := arcconf.Find("wsurl", m.web); o.Value != "" {
		if address, err := url.Parse(o.Value); err != nil || address.Hostname() == "" {
			m.refuse(o, "a URL such as https://ce.example.org:443/arex")
		} else if c.Hostname, port = address.Hostname(), cmp.Or(address.Port(), port); strings.Trim(address.Path, "/") != "arex" {
			m.remark(o, "its path is not carried over: ARC REST is at /arex")
		}
	}
	if credential, err := certs.LoadCredential(c.TLS.Cert, c.TLS.Key); err == nil && c.Hostname == "" {
		c.Hostname = nameOn(credential)
	}
	c.Listen.HTTPS = []string{net.JoinHostPort("0.0.0.0", port)}
	if ldap := m.file.Block("infosys/ldap"); ldap != nil {
		c.Listen.LDAP = []string{fmt.Sprint("0.0.0.0:", cmp.Or(m.number("port", ldap), 2135))}
	}
	m.leave("the gateway has ARC's ports: stop ARC before you start it, or change them under listen to run the two side by side")
	if exists(m.path + ".d") {
		m.leave("%s.d was not read: join its files to a copy of %[1]s, and carry that over", m.path)
	}
}

func (m *migration) carryLimits() {
	c, staging := m.Config, m.file.Block("arex/data-staging")
	maxjobs := arcconf.Find("maxjobs", m.arex)
	jobs := m.numbers(maxjobs, 5)
	c.Limits.Jobs, c.Broker.MaxRunning, m.perUser = cmp.Or(jobs[0], c.Limits.Jobs), jobs[1], jobs[2]
	if jobs[3]+jobs[4] > 0 {
		m.remark(maxjobs, "its fourth and fifth numbers are not carried over")
	}
	if slices.Contains(strings.Fields(maxjobs.Value), "0") {
		m.remark(maxjobs, "a limit of 0 is not carried over: drain the backends instead")
	}
	c.Limits.KeepFinished = cmp.Or(seconds(m.numbers(arcconf.Find("defaultttl", m.arex), 2)[0]), c.Limits.KeepFinished)
	c.Limits.DescriptionBytes = cmp.Or(config.Size(m.number("maxjobdesc", m.file.Block("arex/ws/jobs"))), c.Limits.DescriptionBytes)
	c.Staging.Transfers = cmp.Or(int(m.number("maxdelivery", staging)), c.Staging.Transfers)
	if tries := m.number("maxtransfertries", staging); tries > 0 {
		c.Staging.Retries = int(tries) - 1
	}
}

func seconds(count int64) config.Duration { return config.Duration(time.Duration(count) * time.Second) }

// implied are the blocks that only turn on what a gateway always has.
var implied = []string{"authtokens", "arex/ws/publicinfo", "infosys", "infosys/glue1", "infosys/glue2", "infosys/glue2/ldap"}

// nearest points from what is not carried over to what serves in its place.
var nearest = map[string]string{
	"arex/cache": "staging.cache", "arex/jura": "gridgate admin usage", "arex/jura/apel": "gridgate admin usage --format apel",
	"arex/ganglia": "/metrics on listen.ops", "lrms/ssh": "a backend's ssh", "arex/ws/argus": "identity.bans, or those whom Argus denies get in",
	"maxwalltime": "the batch system's own limit", "maxcputime": "the batch system's own limit", "defaultmemory": "a backend's flags",
	"condor_requirements": "a backend's flags", "allownew": "gridgate admin drain", "loglevel": "log.level", "alias": "name",
}

func withNearest(text, name string) string {
	if other := nearest[name]; other != "" {
		return text + " (see " + other + ")"
	}
	return text
}

func (m *migration) listTheRest() {
	for _, b := range m.file {
		var names []string
		for _, o := range b.Options {
			if name := withNearest(o.Name, o.Name); !o.Asked && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		switch {
		case !b.Asked && !slices.Contains(implied, b.Kind):
			m.remarks = append(m.remarks, remark{b.Line, withNearest(b.String()+" is not carried over", b.Kind)})
		case len(names) > 0:
			m.remarks = append(m.remarks, remark{b.Line, fmt.Sprintf("of %s, not carried over: %s", b, strings.Join(names, ", "))})
		}
	}
	slices.SortStableFunc(m.remarks, func(a, b remark) int { return cmp.Compare(a.line, b.line) })
	for _, r := range slices.Compact(m.remarks) {
		m.leave("line %d: %s", r.line, r.text)
	}
}
