package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"gridgate/federation/reservation"
	"gridgate/internal/testenv"
)

var noon = time.Date(2030, 1, 31, 12, 0, 0, 0, time.FixedZone("", 3600))

func requestOf(t *testing.T, args ...string) (reservation.Request, error) {
	flags := addRequestFlags(&cobra.Command{})
	testenv.Check(t, flags.cmd.ParseFlags(args))
	return flags.request(noon)
}

func TestFlagsMakeARequest(t *testing.T) {
	got, err := requestOf(t, "--slots=a=4, b = 2", "--slots=32", "--max-sites=3", "-qbig", "--link=a:b=1Gbit,wire=10 Mbit/s", "--bandwidth=1kbit",
		"--duration=1d", "--start=Earliest", "--not-before=+1h", "--end-by=+2d")
	testenv.Check(t, err)
	testenv.WantEqual(t, got, reservation.Request{
		NotBefore: noon.Add(time.Hour), EndBy: noon.Add(48 * time.Hour), Duration: 86400, Slots: 32, Queue: "big", MaxSites: 3, Bandwidth: 1000,
		Sites: []reservation.Site{{Backend: "a", Slots: 4}, {Backend: "b", Slots: 2}},
		Paths: []reservation.Path{{From: "a", To: "b", Bandwidth: 1e9}, {Link: "wire", Bandwidth: 1e7}},
	})
	for _, text := range []string{"2030-01-31T17:00:00Z", "2030-01-31t17:00z", "2030-01-31 18:00", "2030-01-31 19:00:00+02:00", "+6h"} {
		testenv.WantEqual(t, testenv.Must(requestOf(t, "--start", text)).Start, noon.Add(6*time.Hour))
	}
}

func TestAWrongFlagIsNamed(t *testing.T) {
	for _, args := range []string{
		"--start=", "--start=soon", "--start=0001-01-01T00:00:00Z", "--start=+1h --not-before=+1h", "--duration=10", "--duration=0s",
		"--slots=", "--slots=a", "--slots=a=0", "--slots==4", "--slots=4,2", "--slots=a=99999999999", "--max-sites=0", "--queue=big --slots=a=1",
		"--link=a:b", "--link=a:=1Gbit", "--link=a:b=1GB", "--bandwidth=fast",
	} {
		_, err := requestOf(t, strings.Fields(args)...)
		flag, _, _ := strings.Cut(args, "=")
		testenv.WantError(t, err, flag)
	}
}

func TestATimelineShowsTheShortestBookingAndTheLastStep(t *testing.T) {
	steps := []reservation.Step{
		{At: noon, Free: 1000},
		{At: noon.Add(130 * time.Second), Free: 999},
		{At: noon.Add(131 * time.Second), Free: 1000},
		{At: noon.Add(6 * time.Minute), Free: 1},
		{At: noon.Add(8 * time.Minute)},
		{At: noon.Add(time.Hour), Free: 1000},
	}
	var printed strings.Builder
	testenv.Check(t, printTimelines(&printed, []reservation.Timeline{
		{Backend: "a", Capacity: 1000, Steps: steps}, {Backend: "b", Trouble: "does not answer"},
	}, reservation.Window{Start: noon}))
	testenv.WantEqual(t, strings.Split(printed.String(), "\n")[1:4], []string{
		"a     1000   █▇█▁" + strings.Repeat("·", 26) + strings.Repeat("█", 30),
		"b     -      does not answer",
		"Each cell shows the least that is free during 2m0s: █ all, ▄ half, · none.",
	})
}

func TestATimelineStopsAtTheEndThatWasAsked(t *testing.T) {
	cell, cells := scaleOf(nil, reservation.Window{Start: noon, End: noon.Add(70 * time.Second)})
	testenv.WantEqual(t, []int{int(cell.Seconds()), cells}, []int{2, 35})
}
