package data_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/store"
	"gridgate/internal/store/backup"
	"gridgate/internal/store/storetest"
	"gridgate/internal/testbed/redis"
	"gridgate/internal/testenv"
	"gridgate/translators"
)

func onBolt(c *config.Config) { c.Store = config.Default().Store }

// configure changes the file of a gateway that is not running.
func configure(t *testing.T, g *rig.Gateway, edit func(*config.Config)) {
	edit(g.Config)
	testenv.Check(t, g.Config.Save(g.ConfigFile))
}

// stores gives an edit for each type of store.
var stores = map[string]func(testing.TB) func(*config.Config){
	config.Bolt:  func(testing.TB) func(*config.Config) { return onBolt },
	config.Redis: func(t testing.TB) func(*config.Config) { return rig.OnRedis(redis.Start(t, redis.Options{})) },
}

func TestASiteMovesToRedisAndBackWhileAJobRuns(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Backends(rig.Fork("here", 1)))
	ended := g.Await(g.Submit(fedtest.Shell("exit 3")), job.Finished)
	running, gate := startHeld(t, g)
	waiting := g.Submit(fedtest.Shell("echo waited"))

	for _, edit := range []func(*config.Config){stores[config.Redis](t), onBolt} {
		g.Stop()
		want(t, admin(g, "backup", "site.backup"), 0, "Saved ", "Keep "+g.Config.DataDir+"/secret")
		want(t, admin(g, "restore", "site.backup"), 1, "there is a store already")
		testenv.Check(t, os.RemoveAll(g.Config.StoreFile()))
		configure(t, g, edit)
		want(t, admin(g, "restore", "site.backup"), 0, "Restored ")
		g.Restart()
		want(t, admin(g, "restore", "site.backup"), 1, "another gridgate is using it")
		want(t, admin(g, "verify"), 0, "faults: 0")
		testenv.WantEqual(t, g.Job(ended.ID), ended)
		testenv.WantEqual(t, []job.State{g.Job(running).State, g.Job(waiting).State}, []job.State{job.Running, job.Waiting})
	}
	gate.Open()
	g.Await(waiting, job.Finished)
	testenv.WantEqual(t, g.Read(running, "out")+g.Read(waiting, "out"), "carried on\nwaited\n")
}

func TestBackupsOfABusyGatewayAgreeWithThemselves(t *testing.T) {
	t.Parallel()
	for name, edit := range stores {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := rig.Start(t, edit(t), rig.Backends(rig.Fork("here", 2)))
			site, done := g.BES(g.Alice), make(chan struct{})
			var submitting errgroup.Group
			submitting.Go(func() error {
				for range 300 {
					select {
					case <-done:
						return nil
					default:
					}
					definition, _ := translators.ToJSDL(&job.Spec{Executable: "/bin/true"})
					if _, err := site.Create(t.Context(), definition, ""); err != nil {
						return err
					}
				}
				return nil
			})
			for range 4 {
				want(t, admin(g, "backup", "busy.backup"), 0, "Saved ")
				want(t, admin(g, "verify", "busy.backup", "--json"), 0, `"faults": []`)
			}
			close(done)
			testenv.Check(t, submitting.Wait())
		})
	}
}

func TestADamagedBackupIsRefusedBeforeAnythingIsTouched(t *testing.T) {
	t.Parallel()
	server := redis.Start(t, redis.Options{})
	g := rig.New(t)
	file := filepath.Join(g.Dir, "site.backup")
	testenv.Check(t, backup.Save(file, storetest.SnapshotOf(storetest.Sample(0, 3000, ""))))
	testenv.Check(t, os.Truncate(file, testenv.Must(os.Stat(file)).Size()-1))
	for _, edit := range []func(*config.Config){onBolt, rig.OnRedis(server)} {
		configure(t, g, edit)
		want(t, admin(g, "restore", file), 1, file+": the backup is damaged: it is cut short")
		want(t, admin(g, "restore", g.ConfigFile), 1, "not a gridgate backup")
		want(t, admin(g, "backup", "nothing"), 1, " store ")
	}
	_, err := os.Stat(g.Config.DataDir)
	testenv.WantEqual(t, errors.Is(err, os.ErrNotExist), true)
	testenv.WantEqual(t, testenv.Must(server.Do("dbsize").Int()), 0)
}

func TestVerifyNamesWhatDisagrees(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	id := string(g.Await(g.Submit(fedtest.Shell("true")), job.Finished).ID)
	want(t, admin(g, "backup", "sound"), 0, "Saved ")
	editJob := func(edit func(*store.Write)) func(*store.Batch) {
		return func(b *store.Batch) {
			for i := range b.Writes {
				if b.Writes[i].Key.Kind == "job" {
					edit(&b.Writes[i])
				}
			}
		}
	}
	for words, spoil := range map[string]func(*store.Batch){
		`the index "all" lacks "` + id:               func(b *store.Batch) { b.Index = nil },
		`the index "all" lists "ghost"`:              func(b *store.Batch) { b.Index = append(b.Index, store.Entry{Index: "all", Value: "ghost"}) },
		`the counter "jobs" of "site" is off by -1`:  func(b *store.Batch) { b.Counts = nil },
		`the job record "` + id + `" cannot be read`: editJob(func(w *store.Write) { w.Value = w.Value[:len(w.Value)/2] }),
		`the job record "` + id + `" is missing`:     editJob(func(w *store.Write) { w.Key.ID = "other" }),
		"under another secret_file": func(b *store.Batch) {
			b.Writes = append(b.Writes, store.Write{Key: store.Key{Kind: "secrets", ID: id}, Value: make([]byte, 99)})
		},
	} {
		testenv.Check(t, backup.Save(filepath.Join(g.Dir, "spoilt"), func(yield func(*store.Batch, error) bool) {
			for batch, err := range backup.Load(filepath.Join(g.Dir, "sound")) {
				testenv.Check(t, err)
				spoil(batch)
				yield(batch, nil)
			}
		}))
		want(t, admin(g, "verify", "spoilt"), 1, words)
	}
}

func TestADamagedStoreIsReportedAndKept(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	id := g.Await(g.Submit(fedtest.Shell("true")), job.Finished).ID
	want(t, admin(g, "backup", "site.backup"), 0, "Saved ")
	file := testenv.Must(os.OpenFile(g.Config.StoreFile(), os.O_WRONLY, 0))
	testenv.Must(file.WriteAt(make([]byte, 1<<20), int64(2*os.Getpagesize())))
	testenv.Check(t, file.Close())
	before := string(testenv.Must(os.ReadFile(file.Name())))

	want(t, admin(g, "verify"), 1, "the store is damaged: page ")
	want(t, admin(g, "backup", "site.backup"), 1, "the store is damaged: page ")
	g.Stop()
	for _, args := range [][]string{{"check"}, {"serve"}, {"admin", "verify"}} {
		want(t, g.Run(nil, rig.Gridgate, append(args, "-c", g.ConfigFile)...), 1, "the store is damaged: page ")
	}
	want(t, admin(g, "restore", "site.backup"), 1, "aside first")
	testenv.WantEqual(t, string(testenv.Must(os.ReadFile(file.Name()))) == before, true)

	testenv.Check(t, os.Rename(file.Name(), file.Name()+".damaged"))
	want(t, admin(g, "restore", "site.backup"), 0, "Restored ")
	g.Restart()
	testenv.WantEqual(t, g.Job(id).State, job.Finished)
}
