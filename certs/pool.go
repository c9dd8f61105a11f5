package certs

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// maxPool bounds a range, so that a slip of the finger cannot fill the memory.
const maxPool = 100_000

// Leases binds each account of a pool to one identity, durably.
type Leases interface {
	// Held is the one of the accounts that an identity has, or empty.
	Held(holder string, accounts []string) (string, error)
	// Take gives it one that nobody has, unless it has one. It is empty if none is left.
	Take(holder string, accounts []string) (string, error)
}

var numbered = regexp.MustCompile(`^(.*?)(\d{1,9})$`)

// ExpandPool lists the accounts that a pool's entries name.
func ExpandPool(entries []string) (accounts []string, err error) {
	for _, entry := range entries {
		from, to, isRange := strings.Cut(entry, "..")
		if !isRange {
			accounts = append(accounts, entry)
			continue
		}
		first, last := numbered.FindStringSubmatch(strings.TrimSpace(from)), numbered.FindStringSubmatch(strings.TrimSpace(to))
		if first == nil || last == nil || first[1] != last[1] {
			return nil, fmt.Errorf("%q is not a range such as pool001..pool050", entry)
		}
		low, _ := strconv.Atoi(first[2]) // they are digits
		high, _ := strconv.Atoi(last[2])
		if high < low || high-low >= maxPool {
			return nil, fmt.Errorf("the range %s must count upwards, over at most %d accounts", entry, maxPool)
		}
		for n := low; n <= high; n++ {
			accounts = append(accounts, fmt.Sprintf("%s%0*d", first[1], len(first[2]), n))
		}
	}
	for _, account := range accounts {
		if !accountName.MatchString(account) {
			return nil, fmt.Errorf("%q is not an account name", account)
		}
	}
	if len(accounts) == 0 {
		return nil, errors.New("a pool needs accounts")
	}
	return accounts, nil
}

func (a *Authenticator) lease(pool, holder string) (string, error) {
	accounts := a.pools[pool]
	if accounts == nil || a.Leases == nil {
		return "", fmt.Errorf("%s is mapped to the pool %s, which this site has not set up", holder, pool)
	}
	account, err := a.Leases.Take(holder, accounts)
	if err != nil {
		a.Log.Error("a pool account cannot be leased", "pool", pool, "error", err)
		return "", fmt.Errorf("the leases of the pool %s cannot be read at present: try again", pool)
	}
	if account == "" {
		a.Log.Warn("a pool has no account left: add some, or free one with `gridgate admin release`", "pool", pool, "who", holder)
		return "", fmt.Errorf("all %d accounts of the pool %s are leased to others: ask the site's admins for more", len(accounts), pool)
	}
	return account, nil
}
