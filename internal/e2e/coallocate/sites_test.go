package coallocate_test

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testbed/gridengine"
	"gridgate/internal/testbed/slurm"
	"gridgate/internal/testenv"
)

//go:embed testdata/exchange.py
var exchange string

func TestOneRequestBooksSlurmGridEngineAGatewayAndALink(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl", "curl")
	python, cluster, cell, top := testenv.Python(t, "socket", "python3"), slurm.Start(t), gridengine.Start(t), rig.New(t)
	lower, linkLog := top.Sibling(rig.Backends(rig.Fork("here", 4)), serving(top)), filepath.Join(top.Dir, "link.log")
	backends := []config.Backend{
		{Name: "slurm", Type: config.Slurm, Cluster: config.Cluster{ToolsEnv: cluster.Env}},
		{Name: "sge", Type: config.GridEngine, Cluster: config.Cluster{ToolsDir: cell.BinDir, ToolsEnv: cell.Env}},
		lower.AsBackend("lower", top.Stranger),
	}
	logTotal := config.Words{"/bin/sh", "-c", "echo $GRIDGATE_TOTAL_BANDWIDTH >> " + linkLog}
	top.Restart(rig.Backends(backends...), serving(top), func(c *config.Config) {
		c.Links = []config.Link{{Name: "wire", Between: []string{"slurm", "sge"}, Capacity: 1e10, Start: logTotal, End: logTotal}}
	})
	top.AwaitSlots(20, 20)
	dataPort := testenv.FreePort(t)
	testenv.Check(t, cell.Admit(dataPort))
	testenv.Check(t, cell.Admit(testenv.Must(strconv.Atoi(testenv.Must(url.Parse(top.URL)).Port()))))
	run := func(words ...string) []string {
		t.Helper()
		result := top.Run(top.Alice, rig.Gridgate, words...)
		if result.Code != 0 {
			t.Fatalf("%q: %+v", words, result)
		}
		return strings.Fields(result.Stdout)
	}
	heldAtSites := func() []bool {
		return []bool{strings.Contains(cluster.Run("scontrol", "show", "reservation"), "ReservationName="), cell.Run("qrstat", "-u", "*") != ""}
	}

	id := run("reserve", top.URL, "--start", "earliest", "--duration", "10m", "--slots", "slurm=2,sge=2,lower=2", "--link", "slurm:sge=1Gbit")[0]
	testenv.WantEqual(t, heldAtSites(), []bool{true, true})
	awaitBookings(t, top, 1, reservation.Activated)
	awaitBookings(t, lower, 1, reservation.Activated)
	top.AwaitSlots(14, 20)

	var parts []job.Spec
	for _, backend := range backends {
		parts = append(parts, job.Spec{
			Executable: "/bin/sh", Arguments: []string{"-c", `date +%s.%N > began; exec "$@"`, "sh", python, "-c", exchange, fmt.Sprint(dataPort)},
			Queues: []string{backend.Name}, Environment: map[string]string{"SITE": backend.Name}, Stdout: "out", Stderr: "err",
		})
	}
	testenv.Check(t, os.WriteFile(filepath.Join(top.Dir, "parts.json"), testenv.Must(json.Marshal(parts)), 0o644))
	var starts []float64
	for i, part := range run("submit", top.URL, "parts.json", "--reservation", id, "--wait") {
		testenv.WantEqual(t, top.Read(job.ID(part), "out"), backends[i].Name+" heard lower sge slurm on 3 hosts\n")
		starts = append(starts, testenv.Must(strconv.ParseFloat(strings.TrimSpace(top.Read(job.ID(part), "began")), 64)))
	}
	testenv.WantEqual(t, len(starts), 3)
	// Without the barrier the sites' schedulers would set them seconds apart.
	spread := slices.Max(starts) - slices.Min(starts)
	if t.Logf("the parts started within %.3f s", spread); spread > 2 {
		t.Error("the parts did not start together")
	}

	run("reservation", "release", top.URL, id)
	awaitBookings(t, lower, 0, reservation.Released)
	top.AwaitSlots(20, 20)
	testenv.WantEqual(t, heldAtSites(), []bool{false, false})
	testenv.WantEqual(t, string(testenv.Must(os.ReadFile(linkLog))), "1000000000\n0\n")
}
