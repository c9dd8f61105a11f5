package traffic

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
)

// Promise is what a client may conclude about a job from the answers that it got.
type Promise int

// The promises.
const (
	Never      Promise = iota // it was refused, or never committed
	AtMostOnce                // its submit had no answer, or it was cancelled
	Once                      // it was acknowledged
)

// Ledger compares what clients were promised with what ran. Each job appends its token to one file.
type Ledger struct {
	file string

	mu       sync.Mutex
	promises map[string]Promise
	troubles map[string]error
	// unanswered counts submits by front, and abandoned those that may have left a held job.
	unanswered map[Front]int
	abandoned  int
}

// NewLedger takes a file that jobs can make.
func NewLedger(file string) *Ledger {
	return &Ledger{file: file, promises: map[string]Promise{}, troubles: map[string]error{}, unanswered: map[Front]int{}}
}

// NewToken makes a token, with the promise Never.
func (l *Ledger) NewToken() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	token := fmt.Sprint("t", len(l.promises))
	l.promises[token] = Never
	return token
}

// Mark is the shell command with which a job says that it runs.
func (l *Ledger) Mark(token string) string { return fmt.Sprintf("echo %s >> %s", token, l.file) }

// Promise notes what an answer, or the lack of one, means for some tokens.
func (l *Ledger) Promise(promise Promise, tokens ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, token := range tokens {
		l.promises[token] = promise
	}
}

// Blame notes that the gateway let a job's owner down, if err is not nil.
func (l *Ledger) Blame(token string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.troubles[token] = errors.Join(l.troubles[token], err)
	}
}

func (l *Ledger) noteUnanswered(front Front, leavesHeld bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unanswered[front]++; leavesHeld {
		l.abandoned++
	}
}

// Verdict lists tokens, each with what went wrong.
type Verdict struct {
	Acknowledged int
	// Unanswered counts the submits that had no answer or met an outage, and RanUnanswered the jobs that ran on AtMostOnce.
	Unanswered    map[Front]int
	RanUnanswered int
	// Lost were acknowledged and did not run. Failed did not end well for their owners, or were refused for no good reason.
	Lost, Doubled, Unexpected, Failed []string
}

// Judge reads the file. No job may be under way.
func (l *Ledger) Judge() (Verdict, error) {
	text, err := os.ReadFile(l.file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Verdict{}, err
	}
	runs := map[string]int{}
	for token := range strings.FieldsSeq(string(text)) {
		runs[token]++
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	v := Verdict{Unanswered: maps.Clone(l.unanswered)}
	for _, token := range slices.Sorted(maps.Keys(runs)) {
		switch promise := l.promises[token]; {
		case runs[token] > 1:
			v.Doubled = append(v.Doubled, token)
		case promise == Never:
			v.Unexpected = append(v.Unexpected, token)
		case promise == AtMostOnce:
			v.RanUnanswered++
		}
	}
	for _, token := range slices.Sorted(maps.Keys(l.promises)) {
		if l.promises[token] != Once {
			continue
		}
		if v.Acknowledged++; runs[token] == 0 {
			v.Lost = append(v.Lost, token)
		}
	}
	for _, token := range slices.Sorted(maps.Keys(l.troubles)) {
		v.Failed = append(v.Failed, fmt.Sprintf("%s: %v", token, l.troubles[token]))
	}
	return v, nil
}

func (v Verdict) String() string {
	return fmt.Sprintf("%d acknowledged, %d lost, %d doubled, %d unexpected, %d failed; submits with no answer: %v; ran without a promise: %d",
		v.Acknowledged, len(v.Lost), len(v.Doubled), len(v.Unexpected), len(v.Failed), v.Unanswered, v.RanUnanswered)
}

// Err is nil if every promise was kept.
func (v Verdict) Err() (err error) {
	const shown = 20
	for kind, tokens := range map[string][]string{"lost": v.Lost, "doubled": v.Doubled, "unexpected": v.Unexpected, "failed": v.Failed} {
		if len(tokens) > 0 {
			err = errors.Join(err, fmt.Errorf("%d %s:\n  %s", len(tokens), kind, strings.Join(tokens[:min(len(tokens), shown)], "\n  ")))
		}
	}
	return err
}
