package data_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"gridgate/federation/job"
	"gridgate/gram/protocol"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/testbed/redis"
	"gridgate/internal/testenv"
	"gridgate/translators"
)

// outage is a store, and a way for it to fail.
type outage struct {
	store      func(*config.Config)
	begin, end func()
}

func onImpatientRedis(server *redis.Server) func(*config.Config) {
	return func(c *config.Config) {
		rig.OnRedis(server)(c)
		c.Store.Timeout = config.Duration(2 * time.Second)
	}
}

var outages = map[string]func(*testing.T) outage{
	"the disk is full": func(t *testing.T) outage {
		disk, sessions := testenv.NewDisk(t), testenv.Dir(t)
		return outage{func(c *config.Config) { c.DataDir, c.SessionDir = disk.Dir, sessions }, disk.Fill, disk.Free}
	},
	"Redis is down": func(t *testing.T) outage {
		server := redis.Start(t, redis.Options{})
		return outage{onImpatientRedis(server), server.Kill, server.Restart}
	},
	"Redis's memory is full": func(t *testing.T) outage {
		server := redis.Start(t, redis.Options{})
		limit := func(bytes int) func() {
			return func() { testenv.Check(t, server.Do("config", "set", "maxmemory", bytes).Err()) }
		}
		return outage{onImpatientRedis(server), limit(1), limit(0)}
	},
	// With appendfsync always, Redis exits when it cannot write.
	"Redis's disk is full": func(t *testing.T) outage {
		disk := testenv.NewDisk(t)
		server := redis.Start(t, redis.Options{Dir: disk.Dir})
		return outage{onImpatientRedis(server), disk.Fill, func() { disk.Free(); server.Restart() }}
	},
}

// bulk makes a job too large for the room that is free within the store's file.
var bulk = strings.Repeat("x", 60_000)

func submit(t *testing.T, g *rig.Gateway) error {
	site := g.BES(g.Alice)
	defer site.Close()
	definition, _ := translators.ToJSDL(&job.Spec{Executable: "/bin/true", Arguments: []string{bulk}})
	_, err := site.Create(t.Context(), definition, "")
	return err
}

func post(t *testing.T, g *rig.Gateway, path, mediaType, body string) rig.Result {
	response, err := g.Client(g.Alice).Post(g.URL+path, mediaType, strings.NewReader(body))
	testenv.Check(t, err)
	defer response.Body.Close()
	return rig.Result{Code: response.StatusCode, Stdout: string(testenv.Must(io.ReadAll(response.Body)))}
}

func wantRefusalOnEveryFront(t *testing.T, g *rig.Gateway) {
	const words, ns = "the site is unavailable, since its store is down or full: try again later", "http://www.globus.org/namespaces/2004/10/gram/job"
	err := submit(t, g)
	testenv.WantError(t, err, words)
	testenv.WantEqual(t, job.AsError(err).Code, job.Closed)
	want(t, g.Run(g.Alice, "globusrun", "-b", "-r", g.Gatekeeper, "&(executable=/bin/true)(arguments="+bulk+")"), int(protocol.NotAccepting), words)
	want(t, post(t, g, "/arex/rest/1.1/jobs?action=new", "application/rsl", "&(executable=/bin/true)(arguments="+bulk+")"), http.StatusCreated, "503", words)
	want(t, post(t, g, "/wsrf/services/ManagedJobFactoryService", "text/xml", `<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body>
		<createManagedJob xmlns="`+ns+`"><job xmlns="`+ns+`/description"><executable>/bin/true</executable><argument>`+bulk+`</argument></job>
		</createManagedJob></Body></Envelope>`), http.StatusInternalServerError, words)
}

func TestAnOutageRefusesNewJobsAndLeavesOthersAlone(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "globusrun", "globus-gram-client-tools")
	for name, prepare := range outages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fault := prepare(t)
			g := rig.Start(t, fault.store)
			running, gate := startHeld(t, g)

			fault.begin()
			for tries := 0; submit(t, g) == nil; tries++ {
				if tries > 20 {
					t.Fatal("jobs are still accepted")
				}
			}
			jobsMeanwhile := strings.Count(g.Log(), "job accepted")
			wantRefusalOnEveryFront(t, g)
			gate.Open() // so the job ends while that cannot be stored

			fault.end()
			// The end of an outage raises no event.
			for deadline, ticks := time.Now().Add(rig.Patience), time.Tick(50*time.Millisecond); submit(t, g) != nil; <-ticks {
				if time.Now().After(deadline) {
					t.Fatal("jobs are still refused")
				}
			}
			testenv.WantEqual(t, len(g.Await(running, job.Finished).Attempts), 1)
			testenv.WantEqual(t, g.Read(running, "out"), "carried on\n")
			g.Await(g.Submit(fedtest.Shell("true")), job.Finished)
			testenv.WantEqual(t, len(g.Jobs()), jobsMeanwhile+2)
			want(t, admin(g, "verify"), 0, "faults: 0")
		})
	}
}
