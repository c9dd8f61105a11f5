package federation

import (
	"encoding/base32"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"gridgate/federation/job"
)

var (
	idAlphabet = base32.NewEncoding("0123456789abcdefghijklmnopqrstuv").WithPadding(base32.NoPadding)
	validID    = regexp.MustCompile(`^[a-z0-9-]{1,64}$`)
)

// NewID returns an id that no job has. Ids sort by the time at which they were made.
func (f *Federation) NewID() job.ID {
	for {
		last := f.lastID.Load()
		if next := max(f.now().UnixMicro(), last+1); f.lastID.CompareAndSwap(last, next) {
			return job.ID(fmt.Sprintf("%011s-%s", strconv.FormatInt(next, 32), f.randomWord(5)))
		}
	}
}

func (f *Federation) randomWord(size int) string {
	word := make([]byte, size)
	if _, err := io.ReadFull(f.random, word); err != nil {
		panic(err) // as crypto/rand itself does
	}
	return idAlphabet.EncodeToString(word)
}
