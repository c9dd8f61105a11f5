// Package codec encodes stored records and the messages between the gateway's own processes. It is CBOR
// rather than JSON because a job's arguments need not be UTF-8, and must come back byte for byte.
package codec

import (
	"io"
	"math"

	"github.com/fxamacker/cbor/v2"
)

var (
	encoding = must(cbor.EncOptions{Time: cbor.TimeRFC3339NanoUTC}.EncMode())
	decoding = must(cbor.DecOptions{
		UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
	}.DecMode())
)

// Encode encodes a value made of plain data, which cannot fail.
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
