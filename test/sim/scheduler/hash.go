package scheduler

import (
	"hash/crc32"
	"math/bits"
)

// hash is a running digest that is the same in every process, as hash/maphash's is not.
type hash uint64

func (h hash) number(n uint64) hash {
	high, low := bits.Mul64(uint64(h)^n^0x2d358dccaa6c78a5, 0x9e3779b97f4a7c15)
	return hash(high ^ low)
}

func (h hash) text(text string) hash {
	for i := range len(text) {
		h = h*31 + hash(text[i])
	}
	return h.number(uint64(len(text)))
}

func (h hash) data(data []byte) hash { return h.number(uint64(crc32.ChecksumIEEE(data))) }
