package protocol

import (
	"slices"
	"strconv"
	"strings"

	"github.com/beevik/etree"

	"gridgate/federation/job"
	"gridgate/soap"
)

// WriteShare fills the reply to GetShare.
func WriteShare(reply *etree.Element, share job.Share) {
	reply.CreateAttr("accepting", strconv.FormatBool(share.Accepting))
	writeFigures(reply, shareFigures(&share))
	for _, leaf := range share.Leaves {
		e := gg.Add(reply, "Leaf")
		e.CreateAttr("id", leaf.ID)
		writeFigures(e, leafFigures(&leaf))
		e.CreateAttr("via", strings.Join(leaf.Via, " "))
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(share.Runtimes))) {
		gg.AddText(reply, "Runtime", name)
	}
	writeBranches(reply, share.Backends)
}

func writeBranches(parent *etree.Element, branches []job.Branch) {
	for _, b := range branches {
		e := gg.Add(parent, "Branch")
		for _, attribute := range [][2]string{
			{"gateway", b.Gateway}, {"name", b.Name}, {"kind", b.Type}, {"health", b.Health}, {"guard", b.Guard}, {"drained", strconv.FormatBool(b.Drained)},
		} {
			e.CreateAttr(attribute[0], attribute[1])
		}
		writeFigures(e, branchFigures(&b))
		writeBranches(e, b.Below)
	}
}

// A tree is cut at these sizes, since gateways that reach one another by many paths would repeat each other's.
const mostBranches, deepestBranch = 1000, 8

// readBranches gives each branch an equal part of the room that its siblings leave.
func readBranches(parent *etree.Element, room, depth int) (branches []job.Branch) {
	children := gg.Children(parent, "Branch")
	for _, e := range children[:min(len(children), room)] {
		text := func(name string) string { return e.SelectAttrValue(name, "") }
		b := job.Branch{Gateway: text("gateway"), Name: text("name"), Type: text("kind"), Health: text("health"), Guard: text("guard"), Drained: soap.True(text("drained"))}
		if readFigures(e, branchFigures(&b)); depth > 1 {
			b.Below = readBranches(e, max(room/len(children)-1, 0), depth-1)
		}
		branches = append(branches, b)
	}
	return branches
}

func branchFigures(b *job.Branch) []figure { return []figure{{"total", &b.Total}, {"free", &b.Free}} }

// ReadShare reverses WriteShare.
func ReadShare(reply *etree.Element) job.Share {
	share := job.Share{Accepting: soap.True(reply.SelectAttrValue("accepting", "")), Backends: readBranches(reply, mostBranches, deepestBranch)}
	readFigures(reply, shareFigures(&share))
	for _, e := range gg.Children(reply, "Leaf") {
		leaf := job.Leaf{ID: e.SelectAttrValue("id", ""), Via: strings.Fields(e.SelectAttrValue("via", ""))}
		readFigures(e, leafFigures(&leaf))
		leaf.Free = min(leaf.Free, leaf.Total)
		share.Leaves = append(share.Leaves, leaf)
	}
	for _, e := range gg.Children(reply, "Runtime") {
		share.Runtimes = append(share.Runtimes, soap.Text(e))
	}
	return share
}

func shareFigures(share *job.Share) []figure {
	return []figure{{"total", &share.Total}, {"foreign", &share.Foreign}, {"jobSlots", &share.JobSlots}}
}

func leafFigures(leaf *job.Leaf) []figure {
	return []figure{{"total", &leaf.Total}, {"free", &leaf.Free}}
}

// WriteNews fills the reply to GetChanges.
func WriteNews(reply *etree.Element, news job.News) {
	reply.CreateAttr("cursor", strconv.FormatUint(news.Cursor, 10))
	reply.CreateAttr("unknown", strconv.FormatBool(news.Unknown))
	for _, id := range news.Changed {
		gg.AddText(reply, "ID", string(id))
	}
}

// ReadNews reverses WriteNews.
func ReadNews(reply *etree.Element) (news job.News, err error) {
	news.Unknown = soap.True(reply.SelectAttrValue("unknown", ""))
	for _, id := range gg.Children(reply, "ID") {
		news.Changed = append(news.Changed, job.ID(soap.Text(id)))
	}
	news.Cursor, err = strconv.ParseUint(reply.SelectAttrValue("cursor", ""), 10, 64)
	return news, err
}
