package core_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

// workstation is the backend desk, whose probe prints the load that the test sets.
type workstation struct {
	*rig.Gateway
	t *testing.T
}

func (w workstation) writeLoad(text string) {
	testenv.Check(w.t, os.WriteFile(w.Dir+"/load.new", []byte("BEGIN\nlocal_cpu_load = "+text+"\nEND\n"), 0o644))
	testenv.Check(w.t, os.Rename(w.Dir+"/load.new", w.Dir+"/load"))
}

func (w workstation) setLoad(load float64) {
	w.writeLoad(fmt.Sprint(load))
	w.Until("the guard to see the load", func() bool { return w.Site().Backends[0].Variables["local_cpu_load"] == load })
}

func (w workstation) onDesk() (ids []job.ID) {
	for _, j := range w.Jobs() {
		if j.Backend == "desk" && !j.State.Final() {
			ids = append(ids, j.ID)
		}
	}
	return ids
}

func startWorkstation(t *testing.T, limits config.Admission, others ...config.Backend) workstation {
	t.Helper()
	w, desk := workstation{rig.New(t), t}, rig.Fork("desk", 2)
	desk.Limits, desk.Guard = limits, &config.Guard{
		Probe: config.Words{"cat", filepath.Join(w.Dir, "load")}, Every: config.Duration(100 * time.Millisecond),
		Cancel: "local_cpu_load > 25", Resume: "local_cpu_load < 15",
	}
	w.writeLoad("0")
	w.Config.Log.Level = "debug" // each measurement then wakes Until
	w.Restart(rig.Backends(append([]config.Backend{desk}, others...)...))
	w.setLoad(5)
	return w
}

func TestAWorkstationsOwnerGetsItBack(t *testing.T) {
	t.Parallel()
	w := startWorkstation(t, config.Admission{MaxGridUsers: 1}, rig.Fork("east", 2), rig.Fork("west", 2))
	// A task waits while the test has a lock, and saves its state when it is told to leave.
	closed := filepath.Join(w.Shared(), "closed")
	lock := testenv.Must(os.Create(closed))
	defer lock.Close()
	testenv.Check(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	sweep := w.Submit(job.Spec{
		Executable: "/bin/sh", Stdout: "out", Wishes: job.Wishes{Checkpoints: []string{"state"}},
		Arguments: []string{"-c", `trap 'echo "left $SITE" >state; exit' TERM; : >"$1.$0"; flock -s "$1" true; cat state; :`, "${N}", closed},
		Sweep:     &job.Sweep{Loops: []job.Loop{{Series: []job.Series{{Words: []string{"${N}"}, Step: 1, Count: 50}}}}},
	})
	w.Until("six tasks to start", func() bool { return len(testenv.Must(filepath.Glob(closed+".*"))) == 6 })
	evicted := w.onDesk()
	testenv.WantEqual(t, len(evicted), 2)

	w.setLoad(60)
	w.Until("the desk's tasks to leave", func() bool { return len(w.onDesk()) == 0 })
	w.setLoad(20)
	w.Kill()
	w.Restart()
	w.setLoad(21)
	testenv.WantEqual(t, []int{len(w.onDesk()), w.Site().Slots.Total}, []int{0, 4})
	w.writeLoad("high")
	w.Until("the probe's fault to show", func() bool { return strings.Contains(w.Site().Backends[0].Reason, `printed "local_cpu_load = high"`) })

	w.setLoad(10)
	w.Until("the desk to take work again", func() bool { return len(w.onDesk()) == 2 })
	testenv.Check(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_UN))
	testenv.WantEqual(t, w.Await(sweep, job.Finished).Sweep.Succeeded, 50)
	for _, id := range evicted {
		testenv.WantEqual(t, w.Read(id, "out"), "left desk\n")
		if moves := w.Job(id).Moves; !slices.ContainsFunc(moves, func(m job.Move) bool { return strings.Contains(m.Reason, "evicted") }) {
			t.Errorf("the moves of %s are %v", id, moves)
		}
	}
}

func TestAFullSiteRefusesGlobus(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "globusrun", "globus-gram-client-tools")
	w := startWorkstation(t, config.Admission{WhenFull: config.Refuse})
	testenv.WantEqual(t, w.Run(w.Alice, "globusrun", "-a", "-r", w.Gatekeeper).Code, 0)
	w.setLoad(60)
	for words, result := range map[string]rig.Result{
		"failed to run the job manager": w.Run(w.Alice, "globusrun", "-a", "-r", w.Gatekeeper),
		"error code":                    w.Run(w.Alice, "globusrun", "-b", "-r", w.Gatekeeper, "&(executable=/bin/true)"),
		"desk is closed":                w.Run(w.Alice, rig.Gridgate, "run", w.URL, "/bin/true"),
	} {
		if result.Code == 0 || !strings.Contains(result.Stdout+result.Stderr, words) {
			t.Errorf("want %q, and got %+v", words, result)
		}
	}
}

func TestCheckTriesEachGuard(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	remote := g.AsBackend("remote", g.Alice)
	remote.Guard, g.Config.Backends[0].Guard = &config.Guard{Suspend: "hour > 8"}, &config.Guard{Cancel: "cpu > 1"}
	g.Config.Backends = append(g.Config.Backends, remote)
	testenv.Check(t, g.Config.Save(g.ConfigFile))
	checked := g.Run(nil, rig.Gridgate, "check", "-c", g.ConfigFile)
	for _, words := range []string{"east: guard.cancel names the unknown variable cpu; there are", "remote: it cannot suspend jobs"} {
		if checked.Code != 1 || !strings.Contains(checked.Stdout, words) {
			t.Errorf("want %q, and got %+v", words, checked)
		}
	}
}
