package setup

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gridgate/certs"
	"gridgate/internal/setup/arcconf"
)

const bansFile = "bans"

// copiedList is a file of DNs that ARC reads anew, and that rules hold as it is now.
type copiedList struct {
	option *arcconf.Option
	file   string
}

// statement is one allowaccess or denyaccess. The first that matches somebody decides.
type statement struct {
	*authgroup
	option *arcconf.Option
}

func (s statement) allows() bool { return s.option.Name == "allowaccess" }

// access is a block's statements, and then one that allows everybody if none of them allows anybody.
func (m *migration) access(block *arcconf.Block) (statements []statement) {
	for _, o := range block.All("allowaccess", "denyaccess") {
		for _, name := range strings.Fields(o.Value) {
			statements = append(statements, statement{m.groupNamed(name, o), o})
		}
	}
	if !slices.ContainsFunc(statements, statement.allows) {
		return append(statements, statement{&authgroup{members: crowd{{}}}, &arcconf.Option{Name: "allowaccess"}})
	}
	for !statements[len(statements)-1].allows() { // whom nothing allows is denied anyway
		statements = statements[:len(statements)-1]
	}
	return statements
}

// mapper turns [mapping] into rules. What a rule cannot say is left out, and never widened.
type mapper struct {
	*migration
	// admitted may use the site, and queues has each backend's statements.
	admitted authgroup
	queues   [][]statement
	ruled    map[people]bool
}

func (m *migration) carryUsers() {
	m.readGroups()
	p := &mapper{migration: m, ruled: map[people]bool{}}
	p.readAdmission()
	for _, queue := range m.file.Blocks("queue") {
		p.queues = append(p.queues, p.access(queue))
	}
	p.readMapping(m.file.Block("mapping").All())

	identity := &m.Config.Identity
	for _, list := range m.copied {
		if list.file != identity.Gridmap {
			m.remark(list.option, "%s was read once, and later changes to it are not followed", list.file)
		}
	}
	for _, block := range append(m.file.Blocks("queue"), m.file.Block("infosys/cluster")) {
		for _, o := range block.All("advertisedvo") {
			if !slices.ContainsFunc(identity.VOs, func(vo certs.VO) bool { return vo.Name == o.Value }) {
				identity.VOs = append(identity.VOs, certs.VO{Name: o.Value})
			}
		}
	}
	if m.found("identity rules: %d", len(identity.Rules)); len(identity.Rules) == 0 && identity.Gridmap == "" {
		m.mapNobody()
	}
}

// readAdmission turns those who are denied into bans.
func (p *mapper) readAdmission() {
	for _, s := range p.access(cmp.Or(p.file.Block("arex/ws/jobs"), p.file.Block("gridftpd/jobs"))) {
		if s.allows() {
			p.admitted.add(s.authgroup)
			continue
		}
		bans, whole := bansOf(s.authgroup)
		if !whole {
			p.remark(s.option, "not all whom it denies can be banned, so nobody is admitted by the lines after it")
			return
		}
		p.Config.Identity.Bans = bansFile
		p.Files[bansFile] += fmt.Sprintf("# From denyaccess = %s\n%s", s.option.Value, bans)
		if len(p.admitted.members) > 0 {
			p.remark(s.option, "its people are banned, even those whom an earlier line allows")
		}
	}
}

func bansOf(g *authgroup) (lines string, whole bool) {
	for _, p := range g.members {
		ban := cmp.Or(p.dn, p.fqan, p.group)
		if p.haveTokens() && (p.subject != "" || p.group == "") {
			ban = p.issuer + "," + cmp.Or(p.subject, "*")
		}
		if ban == "" {
			return "", false
		}
		lines += `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(ban) + "\"\n"
	}
	return lines, !g.partial
}

func (p *mapper) readMapping(options []*arcconf.Option) {
	for i, o := range options {
		words := arcconf.Words(o.Value)
		var err error
		switch policy := o.Name + "=" + o.Value; {
		case policy == "policy_on_map=continue", policy == "policy_on_nogroup=stop":
			p.remark(o, "the first rule that matches always wins, so [mapping] is carried over only up to this line")
			return
		case strings.HasPrefix(o.Name, "policy_on_"):
		case !slices.Contains([]string{"map_to_user", "map_to_pool", "map_with_file"}, o.Name):
			err = errors.New("no rule can say it")
		case len(words) != 2:
			p.refuse(o, "an authgroup and one word more")
		case o.Name == "map_to_user":
			p.mapToUser(o, p.groupNamed(words[0], o), words[1])
		case o.Name == "map_to_pool":
			err = p.mapToPool(p.groupNamed(words[0], o), words[1])
		default:
			err = p.mapWithFile(o, p.groupNamed(words[0], o), words[1], i == len(options)-1)
		}
		if err != nil {
			p.remark(o, "not carried over, since %v: its people get what the later lines give them", err)
		}
	}
}

func (p *mapper) mapToUser(o *arcconf.Option, g *authgroup, target string) {
	account, group, _ := strings.Cut(target, ":")
	if group != "" && group != account {
		p.remark(o, "jobs get the groups of %s, and not %s in their place", account, group)
	}
	p.grant(g.members, certs.Rule{Account: account})
}

func (p *mapper) mapToPool(g *authgroup, dir string) error {
	lines, err := arcconf.Lines(filepath.Join(dir, "pool"))
	if err != nil {
		return fmt.Errorf("its accounts cannot be read (%w)", err)
	}
	accounts, name := strings.Fields(strings.Join(lines, " ")), filepath.Base(dir)
	if _, err := certs.ExpandPool(accounts); err != nil {
		return err
	}
	pools := p.Config.Identity.Pools
	for pools[name] != nil && !slices.Equal(pools[name], accounts) {
		name += "_"
	}
	if pools[name] == nil {
		p.addPool(name, accounts)
	}
	p.grant(g.members, certs.Rule{Pool: name})
	return nil
}

// mapWithFile has the gateway follow the file where its lines need nothing else of a rule, and otherwise copies them.
func (p *mapper) mapWithFile(o *arcconf.Option, g *authgroup, file string, last bool) error {
	mappings, problems, err := readGridmap(file)
	if err != nil {
		return err
	}
	for _, problem := range problems {
		p.remark(o, "passed over: %v", problem)
	}
	if last && p.perUser == 0 && g.holdsAllOf(file) && p.admitted.holdsAllOf(file) && len(p.queuesOf(people{})) == len(p.queues) {
		p.Config.Identity.Gridmap = file
		p.found("users in %s: %d", file, len(mappings))
		return nil
	}
	p.copied = append(p.copied, copiedList{o, file})
	if !last {
		p.remark(o, "those whom the file lacks get what the later lines give them")
	}
	for _, mapping := range mappings {
		if named, err := subjects(mapping.DN); err != nil {
			p.remark(o, "passed over: %v", err)
		} else if mapping.Account != "" {
			p.grant(g.members.within(named[0]), certs.Rule{Account: mapping.Account})
		}
	}
	return nil
}

// grant adds rules for those of a crowd whom the site admits. Those whom a queue singles out get theirs first.
func (p *mapper) grant(mapped crowd, rule certs.Rule) {
	for _, some := range mapped {
		for _, admitted := range p.admitted.members.within(some) {
			for _, statements := range p.queues {
				for _, s := range statements {
					p.addRules(slices.DeleteFunc(s.members.within(admitted), func(part people) bool { return part == admitted }), rule)
				}
			}
			p.addRules(crowd{admitted}, rule)
		}
	}
}

func (p *mapper) addRules(c crowd, rule certs.Rule) {
	for _, who := range c {
		queues := p.queuesOf(who)
		if len(queues) == 0 || p.ruled[who] {
			continue
		}
		rule.DN, rule.FQAN, rule.Issuer, rule.Subject, rule.Group = who.dn, who.fqan, who.issuer, who.subject, who.group
		if who == (people{}) {
			rule.DN = "*"
		}
		if rule.MaxRunning, rule.Backends = p.perUser, queues; len(queues) == len(p.queues) {
			rule.Backends = nil
		}
		p.ruled[who], p.Config.Identity.Rules = true, append(p.Config.Identity.Rules, rule)
	}
}

// queuesOf lists the backends that every one of some people may use.
func (p *mapper) queuesOf(who people) (names []string) {
	for i, statements := range p.queues {
		for _, s := range statements {
			covered := s.members.covers(who)
			if s.allows() && covered {
				names = append(names, p.Config.Backends[i].Name)
			}
			if !s.allows() && !covered && (s.partial || slices.ContainsFunc(s.members, who.mayMeet)) {
				p.remark(s.option, "no rule can leave people out, so %s is also closed to each rule that might match one of them", p.Config.Backends[i].Name)
				break
			}
			if covered {
				break
			}
		}
	}
	return names
}
