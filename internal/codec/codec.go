// Package codec encodes stored records and the messages between the gateway's own processes. It is CBOR
// rather than JSON because a job's arguments need not be UTF-8, and must come back byte for byte.
package codec

import (
	"io"
	"math"
	"time"

	"github.com/fxamacker/cbor/v2"
)

var (
	encoding = must(cbor.EncOptions{Time: cbor.TimeRFC3339NanoUTC}.EncMode())
	decoding = must(cbor.DecOptions{
		UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
	}.DecMode())
)

// Holds reports whether a time can be encoded. One from a client may not: a zone can take 9999-12-31 into the year 10000.
func Holds(at time.Time) bool { return at.UTC().Year() >= 0 && at.UTC().Year() <= 9999 }

// Encode encodes a value made of plain data, which cannot fail if it Holds each time.
func Encode[T any](value *T) []byte { return must(encoding.Marshal(value)) }

// Decode reverses Encode.
func Decode[T any](data []byte) (*T, error) {
	value := new(T)
	return value, decoding.Unmarshal(data, value)
}

// Read decodes the one value that r carries.
func Read[T any](r io.Reader) (*T, error) {
	value := new(T)
	return value, decoding.NewDecoder(r).Decode(value)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
