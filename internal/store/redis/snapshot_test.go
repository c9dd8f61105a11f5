package redis

import (
	"errors"
	"testing"

	"gridgate/internal/store"
	"gridgate/internal/store/storetest"
	testbed "gridgate/internal/testbed/redis"
	"gridgate/internal/testenv"
)

func TestRestore(t *testing.T) {
	t.Parallel()
	options := optionsOf(testbed.Start(t, testbed.Options{}))
	_, err := OpenExisting(t.Context(), options)
	wantIs(t, err, errNoStore)
	storetest.RunRestore(t,
		func(from store.Snapshot) error { return Restore(t.Context(), options, from) },
		func() (store.Snapshotter, error) { return Open(t.Context(), options) })
}

func TestARestartOfRedisFailsARestoreAndASnapshot(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.Options{})
	testenv.WantError(t, Restore(t.Context(), optionsOf(server), func(yield func(*store.Batch, error) bool) {
		yield(create("a"), nil)
		server.Restart()
		yield(create("b"), nil)
	}), "run it again")

	testenv.Check(t, Restore(t.Context(), optionsOf(server), storetest.SnapshotOf(storetest.Sample(0, 1000, ""))))
	var last error
	for _, last = range mustOpen(t, optionsOf(server)).Snapshot(t.Context()) {
		server.Restart()
	}
	wantIs(t, last, errSnapshotLost)
}

func TestASnapshotWhoseReaderDiedIsClearedAway(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.Options{})
	s := mustOpen(t, optionsOf(server))
	testenv.WantEqual(t, testenv.Must((&snapshot{Store: s, id: "dead"}).step(t.Context(), "begin")), true)
	testenv.WantEqual(t, testenv.Must((&snapshot{Store: s, id: "next"}).step(t.Context(), "begin")), false)
	for i, want := range []int{1, 0} {
		testenv.Check(t, s.Commit(t.Context(), storetest.Sample(i, 1, "")))
		testenv.WantEqual(t, testenv.Must(server.Do("exists", s.keys.undo).Int()), want)
		testenv.Check(t, server.Do("hset", s.keys.meta, "snapshot_until", 1).Err())
	}
}

func TestASnapshotReportsGarbledMembers(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.Options{})
	for prefix, command := range map[string][]any{
		"a": {"hset", "a:records", "job\x00x", "short"}, "b": {"zadd", "b:indexes", 1, "i\x00x"}, "c": {"hset", "c:counters", "g\x00x", "12345678"},
	} {
		s := mustOpen(t, Options{Address: server.Address, Prefix: prefix})
		testenv.Check(t, server.Do(command...).Err())
		var all error
		for _, err := range s.Snapshot(t.Context()) {
			all = errors.Join(all, err)
		}
		wantIs(t, all, store.ErrDamaged)
	}
}
