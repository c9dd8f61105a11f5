package redis

import (
	"crypto/rand"
	"testing"

	"go.uber.org/goleak"

	"gridgate/internal/store"
	"gridgate/internal/store/storetest"
	testbed "gridgate/internal/testbed/redis"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func optionsOf(server *testbed.Server) Options {
	return Options{Address: server.Address, Password: server.Password, TLS: server.TLS}
}

func optionsOfSet(set *testbed.Set) Options {
	return Options{
		Master: testbed.Master, Sentinels: set.SentinelAddresses, MinReplicas: 1,
		Password: set.Password, SentinelPassword: set.Password, TLS: set.TLS,
	}
}

func runContract(t *testing.T, shared Options) {
	storetest.Run(t, storetest.Harness{
		FeedLength: feedLength,
		NewPlace: func(t *testing.T) func() (store.Store, error) {
			options := shared
			options.Prefix = rand.Text()
			return func() (store.Store, error) { return Open(t.Context(), options) }
		},
	})
}

func TestContract(t *testing.T) {
	t.Parallel()
	runContract(t, optionsOf(testbed.Start(t, testbed.Options{})))
}

func TestContractWithSentinelsTLSAndPasswords(t *testing.T) {
	t.Parallel()
	runContract(t, optionsOfSet(testbed.StartSet(t, testbed.Options{TLS: true, Password: "open sesame", DownAfter: DefaultTimeout})))
}
