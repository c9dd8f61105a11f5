package checksum

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"slices"
)

// cksum is the CRC of POSIX. It is the mirror image of hash/crc32's, starts at zero, and takes in the length.
type cksum struct {
	register uint32
	length   uint64
	mirrored [4096]byte
}

func (c *cksum) Write(p []byte) (int, error) {
	c.length += uint64(len(p))
	for piece := range slices.Chunk(p, len(c.mirrored)) {
		for i, b := range piece {
			c.mirrored[i] = bits.Reverse8(b)
		}
		c.register = ^crc32.Update(^c.register, crc32.IEEETable, c.mirrored[:len(piece)])
	}
	return len(p), nil
}

func (c *cksum) Sum(to []byte) []byte {
	var length []byte
	for n := c.length; n > 0; n >>= 8 {
		length = append(length, bits.Reverse8(byte(n)))
	}
	return binary.BigEndian.AppendUint32(to, bits.Reverse32(crc32.Update(^c.register, crc32.IEEETable, length)))
}

func (c *cksum) Reset()         { c.register, c.length = 0, 0 }
func (c *cksum) Size() int      { return crc32.Size }
func (c *cksum) BlockSize() int { return 1 }
