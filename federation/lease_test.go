package federation_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"gridgate/federation"
	"gridgate/internal/testenv"
)

func TestNoTwoIdentitiesShareAPoolAccount(t *testing.T) {
	t.Parallel()
	leases, pool := federation.Leases{Federation: start(t, nil).Federation}, []string{"a", "b", "c", "d", "e"}
	var got [8][4]string
	var taking sync.WaitGroup
	for holder := range got {
		for try := range got[holder] {
			taking.Go(func() { got[holder][try] = testenv.Must(leases.Take(fmt.Sprint(holder), pool)) })
		}
	}
	taking.Wait()
	var accounts []string
	for _, tries := range got {
		accounts = append(accounts, slices.Compact(tries[:])...)
	}
	slices.Sort(accounts)
	testenv.WantEqual(t, accounts, append([]string{"", "", ""}, pool...))
}
