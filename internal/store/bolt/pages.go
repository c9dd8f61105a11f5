package bolt

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"io"

	"gridgate/internal/store"
)

// The sizes and flags of bbolt's file format, whose numbers are in the machine's own order.
const (
	pageHeaderSize   = 16 // id in 8 bytes, flags in 2, count of elements in 2, further pages in 4
	elementSize      = 16
	bucketHeaderSize = 16 // root page in 8 bytes, sequence in 8
	headerSumAt      = pageHeaderSize + 56

	branchPage, leafPage = 1, 2
	bucketElement        = 1
	// maxDepth is more than any file's tree can have.
	maxDepth = 64
)

var native = binary.NativeEndian

// pages reads a bbolt file and trusts none of it. bbolt itself trusts all: on a damaged file even its own check
// panics in a goroutine of its own, or never ends.
type pages struct {
	file     io.ReaderAt
	pageSize int64
	// used has an element for each page of the transaction.
	used []bool
	// spare holds a buffer for each depth.
	spare [maxDepth][]byte
}

// visitor gets each key of a bucket in order. It must copy what it keeps.
type visitor func(bucket string, key, value []byte) error

// span is the keys that a page may hold, from low up to but not including high. Nil is no bound.
type span struct{ low, high []byte }

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", store.ErrDamaged, fmt.Sprintf(format, args...))
}

// checkHeaders looks at both. Given one that is sound, bbolt would quietly go back to the commit before the last.
func (p *pages) checkHeaders() error {
	for id := range int64(2) {
		header, sum := make([]byte, headerSumAt+8), fnv.New64a()
		if _, err := p.file.ReadAt(header, id*p.pageSize); err != nil {
			return err
		}
		if sum.Write(header[pageHeaderSize:headerSumAt]); sum.Sum64() != native.Uint64(header[headerSumAt:]) {
			return damaged("one of its two headers is garbled, so its last write may be lost; `gridgate admin backup` saves the rest")
		}
	}
	return nil
}

// read returns a page with those that it runs on into.
func (p *pages) read(id uint64, depth int) ([]byte, error) {
	if id < 2 || id >= uint64(len(p.used)) || depth >= maxDepth {
		return nil, damaged("it refers to page %d, which it does not have", id)
	}
	if p.spare[depth] == nil {
		p.spare[depth] = make([]byte, p.pageSize)
	}
	page := p.spare[depth]
	if _, err := p.file.ReadAt(page, int64(id)*p.pageSize); err != nil {
		return nil, damaged("reading page %d: %v", id, err)
	}
	last := id + uint64(native.Uint32(page[12:]))
	if native.Uint64(page) != id || last >= uint64(len(p.used)) {
		return nil, damaged("page %d is garbled", id)
	}
	for each := id; each <= last; each++ {
		if p.used[each] {
			return nil, damaged("page %d is used twice", each)
		}
		p.used[each] = true
	}
	if last > id {
		page = make([]byte, int64(last-id+1)*p.pageSize)
		if _, err := p.file.ReadAt(page, int64(id)*p.pageSize); err != nil {
			return nil, damaged("reading page %d: %v", id, err)
		}
	}
	return page, nil
}

// element is a key with a value, a bucket or, in a branch, the page below.
type element struct {
	key, value []byte
	isBucket   bool
	child      uint64
}

// elementsOf reports whether a page's elements lie within it, and their keys in order within a span.
func elementsOf(page []byte, within span) (elements []element, isBranch, sound bool) {
	if len(page) < pageHeaderSize {
		return nil, false, false
	}
	flags, count := native.Uint16(page[8:]), int(native.Uint16(page[10:]))
	isBranch = flags == branchPage
	if (!isBranch && flags != leafPage) || pageHeaderSize+count*elementSize > len(page) || (count == 0 && (isBranch || within.low != nil)) {
		return nil, false, false
	}
	elements = make([]element, count)
	for i := range elements {
		e, at := &elements[i], page[pageHeaderSize+i*elementSize:]
		word := func(n int) int64 { return int64(native.Uint32(at[4*n:])) }
		start, keySize, valueSize := word(1), word(2), word(3)
		if isBranch {
			start, keySize, valueSize, e.child = word(0), word(1), 0, native.Uint64(at[8:])
		}
		if keySize == 0 || start+keySize+valueSize > int64(len(at)) {
			return nil, false, false
		}
		e.key, e.value, e.isBucket = at[start:][:keySize], at[start+keySize:][:valueSize], !isBranch && word(0)&bucketElement != 0
		if bytes.Compare(e.key, within.low) < 0 || (i > 0 && bytes.Compare(e.key, elements[i-1].key) <= 0) {
			return nil, false, false
		}
	}
	return elements, isBranch, count == 0 || within.high == nil || bytes.Compare(elements[count-1].key, within.high) < 0
}

// walk visits all below a page. The bucket of the file's root is the empty one.
func (p *pages) walk(bucket string, id uint64, within span, depth int, visit visitor) error {
	page, err := p.read(id, depth)
	if err != nil {
		return err
	}
	elements, isBranch, sound := elementsOf(page, within)
	if !sound {
		return damaged("page %d is garbled", id)
	}
	for i, e := range elements {
		switch {
		case isBranch && i+1 < len(elements):
			err = p.walk(bucket, e.child, span{e.key, elements[i+1].key}, depth+1, visit)
		case isBranch:
			err = p.walk(bucket, e.child, span{e.key, within.high}, depth+1, visit)
		case e.isBucket != (bucket == ""):
			err = damaged("page %d is garbled", id)
		case e.isBucket:
			err = p.walkBucket(string(e.key), e.value, depth+1, visit)
		default:
			err = visit(bucket, e.key, e.value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// walkBucket follows a bucket's header. A small bucket has its one page right there.
func (p *pages) walkBucket(name string, header []byte, depth int, visit visitor) error {
	if len(header) < bucketHeaderSize {
		return damaged("its bucket %.20q is garbled", name)
	}
	if err := visit("", []byte(name), nil); err != nil {
		return err
	}
	if root := native.Uint64(header); root != 0 {
		return p.walk(name, root, span{}, depth, visit)
	}
	elements, isBranch, sound := elementsOf(header[bucketHeaderSize:], span{})
	if !sound || isBranch {
		return damaged("its bucket %.20q is garbled", name)
	}
	for _, e := range elements {
		if e.isBucket {
			return damaged("its bucket %.20q is garbled", name)
		}
		if err := visit(name, e.key, e.value); err != nil {
			return err
		}
	}
	return nil
}
