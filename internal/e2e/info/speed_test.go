package info_test

import (
	"bufio"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	ber "github.com/go-asn1-ber/asn1-ber"
	"github.com/go-ldap/ldap/v3"
	"golang.org/x/sync/errgroup"

	"gridgate/federation/job"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
	"gridgate/translators"
)

func monitorMessage() []byte {
	search := ber.Encode(ber.ClassApplication, ber.TypeConstructed, ldap.ApplicationSearchRequest, nil, "")
	search.AppendChild(ber.NewString(ber.ClassUniversal, ber.TypePrimitive, ber.TagOctetString, base, ""))
	number := func(tag ber.Tag, n int) *ber.Packet {
		return ber.NewInteger(ber.ClassUniversal, ber.TypePrimitive, tag, n, "")
	}
	for _, part := range []*ber.Packet{
		number(ber.TagEnumerated, ldap.ScopeWholeSubtree), number(ber.TagEnumerated, 0), number(ber.TagInteger, 0), number(ber.TagInteger, 0),
		number(ber.TagBoolean, 0), testenv.Must(ldap.CompileFilter(monitorQuery)), ber.NewSequence(""),
	} {
		search.AppendChild(part)
	}
	message := ber.NewSequence("")
	message.AppendChild(number(ber.TagInteger, 1))
	message.AppendChild(search)
	return message.Bytes()
}

// monitor times GridWay's monitor query. Only the first reply is decoded, which would hide the servers' times.
func monitor(b *testing.B, url string) func() time.Duration {
	conn, message := testenv.Must(net.Dial("tcp", strings.TrimPrefix(url, "ldap://"))), monitorMessage()
	b.Cleanup(func() { conn.Close() })
	var first strings.Builder
	testenv.Must(conn.Write(message))
	in := bufio.NewReader(io.TeeReader(conn, &first))
	for _, want := range []ber.Tag{ldap.ApplicationSearchResultEntry, ldap.ApplicationSearchResultDone} {
		testenv.WantEqual(b, testenv.Must(ber.ReadPacket(in)).Children[1].Tag, want)
	}
	reply := make([]byte, first.Len())
	return func() time.Duration {
		start := time.Now()
		testenv.Must(conn.Write(message))
		testenv.Must(io.ReadFull(conn, reply))
		took := time.Since(start)
		if string(reply) != first.String() {
			b.Fatalf("%s changed its reply", url)
		}
		return took
	}
}

// withJobs is a gateway in which jobs wait for its one backend, which is drained.
func withJobs(b *testing.B, jobs int) *rig.Gateway {
	g := rig.Start(b, rig.Backends(rig.Fork("only", 32)))
	testenv.WantEqual(b, g.Run(nil, rig.Gridgate, "admin", "-c", g.ConfigFile, "drain", "only").Code, 0)
	b.Cleanup(g.Kill) // sooner than cancelling them
	site := g.BES(g.Alice)
	var submitting errgroup.Group
	submitting.SetLimit(32)
	for range jobs {
		submitting.Go(func() error {
			definition, _ := translators.ToJSDL(&job.Spec{Executable: "/bin/true"})
			_, err := site.Create(b.Context(), definition, "")
			return err
		})
	}
	testenv.Check(b, submitting.Wait())
	testenv.WantEqual(b, g.Site().Slots.Waiting, jobs)
	return g
}

// BenchmarkMonitorQuery asks each server in turn, so that all meet the same load, and compares the medians.
func BenchmarkMonitorQuery(b *testing.B) {
	few, many := withJobs(b, 10), withJobs(b, 100_000)
	peer, _ := twin(b, few)
	servers := []func() time.Duration{monitor(b, few.LDAP), monitor(b, many.LDAP), monitor(b, peer.URL)}
	times := make([][]time.Duration, len(servers))
	for b.Loop() {
		for i, ask := range servers {
			for range 20 {
				times[i] = append(times[i], ask())
			}
		}
	}
	var medians []float64
	for i, name := range []string{"µs/10-jobs", "µs/100000-jobs", "µs/slapd"} {
		slices.Sort(times[i])
		medians = append(medians, float64(times[i][len(times[i])/2])/float64(time.Microsecond))
		b.ReportMetric(medians[i], name)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medians[0]/medians[2], "gridgate/slapd")
	b.ReportMetric(medians[1]/medians[0], "100000-jobs/10-jobs")
}
