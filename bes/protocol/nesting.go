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
}

// ReadShare reverses WriteShare.
func ReadShare(reply *etree.Element) job.Share {
	share := job.Share{Accepting: soap.True(reply.SelectAttrValue("accepting", ""))}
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
