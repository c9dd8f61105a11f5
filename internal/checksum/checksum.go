// Package checksum checks bytes against a sum that is written KIND:VALUE.
package checksum

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"hash/adler32"
	"maps"
	"slices"
	"strconv"
	"strings"
)

var kinds = map[string]func() hash.Hash{
	"adler32": func() hash.Hash { return adler32.New() }, "cksum": func() hash.Hash { return &cksum{} },
	"md5": md5.New, "sha1": sha1.New, "sha256": sha256.New, "sha512": sha512.New,
}

// Verifier sums what is written to it. A nil one takes any bytes.
type Verifier struct {
	hash        hash.Hash
	kind, value string
}

// New reads a sum. It returns nil for an empty text.
func New(text string) (*Verifier, error) {
	if text == "" {
		return nil, nil
	}
	kind, value, found := strings.Cut(strings.ToLower(strings.TrimSpace(text)), ":")
	if !found {
		return nil, fmt.Errorf("the checksum %.140q is not written KIND:VALUE", text)
	}
	if kinds[kind] == nil {
		return nil, fmt.Errorf("the checksum kind %.40q is not one of %s", kind, strings.Join(slices.Sorted(maps.Keys(kinds)), ", "))
	}
	v := &Verifier{kinds[kind](), kind, value}
	digits := 2 * v.hash.Size()
	if kind == "adler32" && value != "" && len(value) < digits { // many stores drop its leading zeros
		v.value = strings.Repeat("0", digits-len(value)) + value
	}
	if _, err := hex.DecodeString(v.value); err == nil && len(v.value) == digits {
		return v, nil
	}
	if kind != "cksum" {
		return nil, fmt.Errorf("the %s checksum %.140q is not %d hexadecimal digits", kind, value, digits)
	}
	if _, err := strconv.ParseUint(value, 10, 32); err != nil {
		return nil, fmt.Errorf("the cksum checksum %.140q is neither a decimal number of 32 bits nor 8 hexadecimal digits", value)
	}
	return v, nil
}

func (v *Verifier) Write(p []byte) (int, error) {
	if v == nil {
		return len(p), nil
	}
	return v.hash.Write(p)
}

// Reset forgets what has been written.
func (v *Verifier) Reset() {
	if v != nil {
		v.hash.Reset()
	}
}

// Verify fails, and gives both sums, unless what has been written has the right one.
func (v *Verifier) Verify() error {
	if v == nil {
		return nil
	}
	sum := v.hash.Sum(nil)
	got := hex.EncodeToString(sum)
	if got == v.value {
		return nil
	}
	// cksum(1) and ARC's upload notes are decimal, and ARC's URL options hexadecimal. Eight figures may be either.
	if want, err := strconv.ParseUint(v.value, 10, 32); v.kind == "cksum" && err == nil {
		number := uint64(binary.BigEndian.Uint32(sum))
		if got = strconv.FormatUint(number, 10); number == want {
			return nil
		}
	}
	return fmt.Errorf("its checksum is %s:%s, and the job asks for %s:%s", v.kind, got, v.kind, v.value)
}
