package certs

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/bcrypt"
)

// ErrBusy says that a password could not be checked, because too many others were waiting. It may pass later.
var ErrBusy = errors.New("too many passwords are waiting to be checked: try again")

var errWrongPassword = errors.New("the user name or the password is wrong")

// maxHashWait is how long a password waits for its turn.
const maxHashWait = 10 * time.Second

// hashTurns leaves half of the CPUs to other work, however many wrong passwords arrive. It belongs to the
// process, so that it holds across a reload.
var hashTurns = make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1))

// passwords checks the rules that have a user name.
type passwords struct {
	secret  []byte
	byName  map[string]*login
	logins  []*login
	compare func(hash, password []byte) error
}

type login struct {
	rule *Rule
	// proved is a keyed digest of the last password that passed, so that a client which polls pays for bcrypt once.
	proved atomic.Pointer[[]byte]
}

func newPasswords() *passwords {
	return &passwords{secret: []byte(rand.Text()), byName: map[string]*login{}, compare: bcrypt.CompareHashAndPassword}
}

func (p *passwords) add(rule *Rule) error {
	if p.byName[rule.Username] != nil {
		return fmt.Errorf("an earlier rule has the username %q", rule.Username)
	}
	l := &login{rule: rule}
	p.byName[rule.Username], p.logins = l, append(p.logins, l)
	return nil
}

func (p *passwords) check(user, password string) (*Rule, error) {
	if len(p.logins) == 0 {
		return nil, errors.New("this site takes no passwords: present a certificate")
	}
	// An unknown name is checked against a real hash, always the same one, so that it takes as long as a known one.
	l, known := p.byName[user]
	if standIn := binary.BigEndian.Uint32(p.digest(user)) % uint32(len(p.logins)); !known {
		l = p.logins[standIn]
	}
	digest := p.digest(password)
	if l.remembers(digest) && known {
		return l.rule, nil
	}
	select {
	case hashTurns <- struct{}{}:
		defer func() { <-hashTurns }()
	case <-time.After(maxHashWait):
		return nil, ErrBusy
	}
	if l.remembers(digest) && known { // another request of the same burst has had its turn
		return l.rule, nil
	}
	if p.compare([]byte(l.rule.PasswordHash), []byte(password)) != nil || !known {
		return nil, errWrongPassword
	}
	l.proved.Store(&digest)
	return l.rule, nil
}

func (p *passwords) digest(text string) []byte {
	mac := hmac.New(sha256.New, p.secret)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func (l *login) remembers(digest []byte) bool {
	proved := l.proved.Load()
	return proved != nil && hmac.Equal(*proved, digest)
}
