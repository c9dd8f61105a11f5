package certs

import (
	"crypto/rsa"
	"crypto/x509"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gridgate/internal/testenv"
)

// numberedPool makes keys that hold only their number.
func numberedPool(size int) (pool *KeyPool, made *atomic.Int64) {
	pool, made = NewKeyPool(size), new(atomic.Int64)
	pool.generate = func() (*rsa.PrivateKey, error) {
		return &rsa.PrivateKey{PublicKey: rsa.PublicKey{E: int(made.Add(1))}}, nil
	}
	return pool, made
}

func keyFor(pool *KeyPool, credential string) int {
	return testenv.Must(pool.Key(&x509.Certificate{Raw: []byte(credential)})).E
}

func TestAKeyServesOneCredentialForAFewMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, _ := numberedPool(4)
		var burst sync.WaitGroup
		for range 20 {
			burst.Go(func() { testenv.WantEqual(t, keyFor(pool, "alice"), 1) })
		}
		burst.Wait()
		testenv.WantEqual(t, keyFor(pool, "alice's next proxy"), 2)
		for range 2 {
			testenv.WantEqual(t, testenv.Must(pool.Decoy()).E, 3)
		}
		time.Sleep(keyLease - time.Second)
		testenv.WantEqual(t, keyFor(pool, "alice"), 1)
		time.Sleep(2 * time.Second)
		testenv.WantEqual(t, keyFor(pool, "bob"), 4)
		testenv.WantEqual(t, keyFor(pool, "alice"), 5)
	})
}

func TestKeysAreMadeAheadAndNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, made := numberedPool(4)
		go pool.Run(t.Context())
		synctest.Wait()
		testenv.WantEqual(t, made.Load(), 4)
		testenv.WantEqual(t, keyFor(pool, "alice"), 1)
		synctest.Wait()
		testenv.WantEqual(t, made.Load(), 5)
	})
}

func TestDelegationKeysSuitGlobus(t *testing.T) {
	testenv.WantEqual(t, testenv.Must(NewKeyPool(0).Key(&x509.Certificate{})).N.BitLen(), 2048)
}
