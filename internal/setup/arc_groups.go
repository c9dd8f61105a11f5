package setup

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"gridgate/certs"
	"gridgate/internal/setup/arcconf"
)

// authgroup is an [authgroup:NAME], or as much of one as rules can say.
type authgroup struct {
	members crowd
	// files are lists all of whose DNs are members, now and later.
	files []string
	// partial says that ARC's has more members.
	partial bool
}

func (g *authgroup) holdsAllOf(file string) bool {
	return g.members.covers(people{}) || slices.Contains(g.files, file)
}

func (g *authgroup) add(other *authgroup) {
	g.members, g.files, g.partial = append(g.members, other.members...), append(g.files, other.files...), g.partial || other.partial
}

// groupNamed refuses one that is not defined, since a slip in a denyaccess would let its people in.
func (m *migration) groupNamed(name string, in *arcconf.Option) *authgroup {
	if m.groups[name] == nil {
		m.errs = append(m.errs, fmt.Errorf("%s line %d: there is no [authgroup:%s] before this line", m.path, in.Line, name))
		return &authgroup{}
	}
	return m.groups[name]
}

func (m *migration) readGroups() {
	m.groups = map[string]*authgroup{}
	for _, block := range m.file.Blocks("authgroup") {
		g := &authgroup{}
		for _, o := range block.All() {
			if strings.Contains(o.Name, "-") {
				m.remark(o, "no rule can leave people out, so %s is carried over only up to this line: put them in identity.bans, and add the rest as rules", block)
				g.partial = true
				break
			}
			if err := m.admit(g, o); err != nil {
				m.remark(o, "not carried over, since %v", err)
				g.partial = true
			}
		}
		m.groups[block.Name] = g
	}
}

// admit adds those whom one line of an authgroup names.
func (m *migration) admit(g *authgroup, o *arcconf.Option) (err error) {
	var more crowd
	switch strings.TrimPrefix(o.Name, "+") {
	case "subject":
		more, err = subjects(o.Value)
	case "voms":
		more, err = m.vomsMembers(arcconf.Words(o.Value))
	case "authtokens":
		more, err = m.tokenHolders(o)
	case "all":
		if !m.isNo(o) {
			more = crowd{{}}
		}
	case "file":
		err = m.admitListed(g, o, o.Value)
	case "userlist":
		for _, name := range strings.Fields(o.Value) {
			err = cmp.Or(m.admitListed(g, o, m.outfileOf(name)), err)
		}
	case "authgroup":
		for _, name := range strings.Fields(o.Value) {
			g.add(m.groupNamed(name, o))
		}
	default:
		err = errors.New("no rule can say it")
	}
	g.members = append(g.members, more...)
	return err
}

func subjects(dns ...string) (named crowd, err error) {
	for _, dn := range dns {
		if !strings.HasPrefix(dn, "/") || strings.Contains(dn, "*") {
			err = fmt.Errorf("%q is not a DN in slash form with no star", dn)
		} else {
			named = append(named, people{dn: dn})
		}
	}
	return named, err
}

func (m *migration) outfileOf(userlist string) string {
	for _, block := range m.file.Blocks("userlist") {
		if block.Name == userlist {
			return cmp.Or(arcconf.Find("outfile", block).Value, GridSecurity+"/"+GridmapFile)
		}
	}
	return ""
}

func (m *migration) admitListed(g *authgroup, o *arcconf.Option, file string) error {
	lines, err := arcconf.Lines(file)
	if err != nil {
		return fmt.Errorf("its list cannot be read: %w", err)
	}
	var dns []string
	for _, line := range lines {
		if line != "" {
			dns = append(dns, arcconf.Words(line)[0])
		}
	}
	listed, err := subjects(dns...)
	g.add(&authgroup{members: listed, files: []string{file}})
	m.copied = append(m.copied, copiedList{o, file})
	return err
}

// vomsMembers takes a VO, a group, a role and a capability.
func (m *migration) vomsMembers(words []string) (crowd, error) {
	words = append(words, "*", "*", "*", "*")
	vo, group, role := words[0], words[1], cmp.Or(words[2], "NULL")
	switch {
	case m.Config.TLS.VOMSDir == "":
		return nil, errors.New("x509_voms_dir holds no VO/HOST.lsc with which to verify it")
	case len(words) != 8:
		return nil, errors.New("it is not four words")
	case !slices.Contains([]string{"*", "", "NULL"}, words[3]), group == "*" && role == "NULL":
		return nil, errors.New("no rule can ask for a capability, or for no role in any group")
	case group == "*" && role == "*":
		return crowd{{fqan: strings.Replace("/"+vo+"/*", "/*/*", "/*", 1)}}, nil
	case group == "*":
		return crowd{{fqan: "/" + vo + "/Role=" + role}, {fqan: "/" + vo + "/*/Role=" + role}}, nil
	case group == vo:
		group = "/" + vo
	case !strings.HasPrefix(group, "/"):
		group = "/" + vo + "/" + group
	case vo != "*" && !strings.HasPrefix(group+"/", "/"+vo+"/"):
		return nil, errors.New("its group is not one of its VO")
	}
	return crowd{{fqan: strings.TrimSuffix(group+"/Role="+role, "/Role=NULL")}}, nil
}

// tokenHolders reads a subject, an issuer, an audience, a scope and a group.
func (m *migration) tokenHolders(o *arcconf.Option) (crowd, error) {
	words := append(arcconf.Words(o.Value), "*", "*", "*", "*", "*")
	for i, word := range words {
		if word == "*" {
			words[i] = ""
		}
	}
	holders, audience, scope := people{subject: words[0], issuer: words[1], group: words[4]}, words[2], words[3]
	if audience == "" {
		_, port, _ := net.SplitHostPort(m.Config.Listen.HTTPS[0])
		audience = "https://" + net.JoinHostPort(cmp.Or(m.Config.Hostname, "localhost"), port)
	}
	issuer, known := certs.Issuer{URL: holders.issuer, Audience: []string{audience}}, &m.Config.Identity.Issuers
	i := slices.IndexFunc(*known, func(other certs.Issuer) bool { return other.URL == issuer.URL })
	switch {
	case issuer.Validate() != nil:
		return nil, errors.New("a rule needs one issuer, by its https URL")
	case strings.Contains(holders.subject+holders.group, "*"), words[5] != "", scope != "" && !strings.HasPrefix(scope, "compute."):
		return nil, errors.New("a rule can ask only for a whole subject and group, and for the compute scopes")
	case i < 0:
		*known = append(*known, issuer)
	case (*known)[i].Audience[0] != audience:
		return nil, errors.New("an earlier line gives this issuer another audience")
	}
	if words[2] == "" {
		m.remark(o, "a token must now be for %s: add the other audiences that your users' tokens have", audience)
	}
	return crowd{holders}, nil
}
