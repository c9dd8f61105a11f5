package data_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/load"
	"gridgate/internal/testbed/redis"
	"gridgate/internal/testenv"
)

var typical = fedtest.Shell(": ./analyse --run 1234 --events 50000")

// crowd submits over BES. A burst connects before its clock starts, since the handshakes would cost more than the jobs.
func crowd(b *testing.B, g *rig.Gateway, clients int) (burst func(jobs int) time.Duration) {
	generator := testenv.Must(load.New(load.Target{URL: g.URL, Trust: g.Trust(), Credential: g.Alice.Proxy, Job: typical}, clients))
	return func(jobs int) time.Duration {
		result := generator.Accept(b.Context(), jobs)
		if !result.Whole() {
			b.Fatalf("%+v", result)
		}
		return time.Duration(result.Seconds * float64(time.Second))
	}
}

// startDrained is a gateway that only accepts. Its jobs are left as they are.
func startDrained(b *testing.B, store func(*config.Config)) *rig.Gateway {
	g := rig.Start(b, store, rig.Backends(rig.Fork("idle", 8)))
	b.Cleanup(g.Stop)
	want(b, admin(g, "drain", "idle"), 0, "drained")
	return g
}

// BenchmarkAcceptance takes turns between the stores, so that both meet the same machine.
func BenchmarkAcceptance(b *testing.B) {
	const turns, jobs = 10, 500
	for _, clients := range []int{1, 8, 64} {
		b.Run(fmt.Sprint(clients, " clients"), func(b *testing.B) {
			embedded, shared := crowd(b, startDrained(b, onBolt), clients), crowd(b, startDrained(b, stores[config.Redis](b)), clients)
			var onBolt, onRedis time.Duration
			for b.Loop() {
				for range turns {
					onBolt += embedded(jobs)
					onRedis += shared(jobs)
				}
			}
			b.ReportMetric(float64(b.N*turns*jobs)/onBolt.Seconds(), "bolt-jobs/s")
			b.ReportMetric(float64(b.N*turns*jobs)/onRedis.Seconds(), "redis-jobs/s")
			b.ReportMetric(onBolt.Seconds()/onRedis.Seconds(), "of-bolt")
		})
	}
}

// BenchmarkReplicas takes turns between three replicas behind haproxy and one. They all share this machine's cores.
func BenchmarkReplicas(b *testing.B) {
	const turns, jobs, clients = 10, 1000, 64
	var bursts [2]func(int) time.Duration
	var took [2]time.Duration
	for i, replicas := range []int{1, 3} {
		site := rig.StartCluster(b, replicas, stores[config.Redis](b), rig.Backends(rig.Fork("idle", 8)))
		want(b, admin(site.Replicas[0], "drain", "idle"), 0, "drained")
		bursts[i] = crowd(b, site.Gateway, clients)
	}
	for b.Loop() {
		for turn := range turns * len(bursts) {
			took[turn%2] += bursts[turn%2](jobs)
		}
	}
	b.ReportMetric(float64(b.N*turns*jobs)/took[0].Seconds(), "one-jobs/s")
	b.ReportMetric(float64(b.N*turns*jobs)/took[1].Seconds(), "three-jobs/s")
	b.ReportMetric(took[0].Seconds()/took[1].Seconds(), "of-one")
}

// meter returns the means to learn by how much the sum of some fields of INFO has grown during work.
func meter(server *redis.Server, work func()) (grown func(fields ...string) float64) {
	before := server.Info()
	work()
	after := server.Info()
	return func(fields ...string) (sum float64) {
		for _, field := range fields {
			sum += testenv.Must(strconv.ParseFloat(after[field], 64)) - testenv.Must(strconv.ParseFloat(before[field], 64))
		}
		return sum
	}
}

// BenchmarkAJobsLife counts what Redis does from a job's submission until its removal.
func BenchmarkAJobsLife(b *testing.B) {
	const jobs = 1000
	for name, submit := range map[string]func(*rig.Gateway){
		"in a burst": func(g *rig.Gateway) { crowd(b, g, 8)(jobs) },
		"one by one": func(g *rig.Gateway) {
			for range jobs {
				g.Await(g.Submit(typical), job.Finished)
			}
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				server := redis.Start(b, redis.Options{})
				g := rig.Start(b, rig.OnRedis(server), func(c *config.Config) { c.Limits.KeepFinished = config.Duration(2 * time.Second) })
				grown := meter(server, func() {
					submit(g)
					g.Until("all jobs to be removed", func() bool { return strings.Count(g.Log(), "job removed") == jobs })
				})
				cpu := grown("used_cpu_user", "used_cpu_sys") / jobs
				b.ReportMetric(grown("total_reads_processed")/jobs, "round-trips/job")
				b.ReportMetric(grown("total_net_input_bytes", "total_net_output_bytes")/jobs, "wire-B/job")
				b.ReportMetric(grown("aof_current_size")/jobs, "disk-B/job")
				b.ReportMetric(cpu*1000, "cpu-ms/job")
				b.ReportMetric(24*time.Hour.Seconds()/cpu/1e6, "million-jobs/day")
			}
		})
	}
}

// BenchmarkRedisMemory measures what a job leaves in Redis while it is kept, and after that.
func BenchmarkRedisMemory(b *testing.B) {
	const jobs = 2000
	for b.Loop() {
		server := redis.Start(b, redis.Options{})
		g := rig.Start(b, rig.OnRedis(server))
		crowd(b, g, 8)(jobs)
		g.Until("all jobs to end", func() bool { return strings.Count(g.Log(), `"state":"finished"`) == jobs })
		b.ReportMetric(keptBytes(server)/jobs, "B/finished-job")
		g.Stop()

		server = redis.Start(b, redis.Options{})
		g = rig.Start(b, rig.OnRedis(server), func(c *config.Config) { c.Limits.KeepFinished = config.Duration(time.Millisecond) })
		crowd(b, g, 8)(jobs)
		g.Until("all jobs to be removed", func() bool { return strings.Count(g.Log(), "job removed") == jobs })
		b.ReportMetric(keptBytes(server)/jobs, "B/usage-record")
	}
}

// keptBytes is the memory of all that grows with the jobs.
func keptBytes(server *redis.Server) (sum float64) {
	for _, key := range []string{"records", "indexes", "counters", "names"} {
		sum += float64(testenv.Must(server.Do("memory", "usage", "gridgate:"+key, "samples", 0).Int64()))
	}
	return sum
}

// BenchmarkBackup handles a store of 20,000 waiting jobs. For Redis it also finds the longest command of a backup.
func BenchmarkBackup(b *testing.B) {
	for b.Loop() {
		server := redis.Start(b, redis.Options{})
		embedded, shared := startDrained(b, onBolt), rig.New(b, rig.OnRedis(server))
		crowd(b, embedded, 64)(20_000)
		file := filepath.Join(embedded.Dir, "backup")
		timed := func(unit string, g *rig.Gateway, words string, args ...string) {
			start := time.Now()
			want(b, admin(g, args...), 0, words)
			b.ReportMetric(time.Since(start).Seconds(), unit)
		}
		timed("s-backup-bolt", embedded, "Saved", "backup", file)
		timed("s-verify", embedded, "faults: 0", "verify")
		timed("s-restore-redis", shared, "Restored", "restore", file)
		testenv.Check(b, server.Do("config", "set", "latency-monitor-threshold", 1).Err())
		timed("s-backup-redis", shared, "Saved", "backup", file)
		var longest int64
		for _, event := range testenv.Must(server.Do("latency", "latest").Slice()) {
			if fields, _ := event.([]any); fields[0] == "command" {
				longest, _ = fields[3].(int64)
			}
		}
		b.ReportMetric(float64(longest), "ms-longest-command")

		embedded.Stop()
		start := time.Now()
		embedded.Restart()
		b.ReportMetric(time.Since(start).Seconds(), "s-start-bolt")
		embedded.Stop()
		testenv.Check(b, os.Remove(embedded.Config.StoreFile()))
		timed("s-restore-bolt", embedded, "Restored", "restore", file)
	}
}
