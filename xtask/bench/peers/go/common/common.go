// Package common is what the franz-go programs that talk to a broker share.
package common

import (
	"log"
	"strconv"
	"sync"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Pools lets a consumer reuse its records and buffers.
type Pools struct{ records, bytes sync.Pool }

func take[T any](pool *sync.Pool, size int) []T {
	if spare, ok := pool.Get().(*[]T); ok && cap(*spare) >= size {
		return (*spare)[:size]
	}
	return make([]T, size)
}

func (p *Pools) GetRecords(n int) []kgo.Record   { return take[kgo.Record](&p.records, n) }
func (p *Pools) PutRecords(spare []kgo.Record)   { p.records.Put(&spare) }
func (p *Pools) PutDecompressBytes(spare []byte) { p.bytes.Put(&spare) }
func (p *Pools) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte {
	return take[byte](&p.bytes, 20<<10)[:0]
}

// TouchAndRecycle gives the checksum of these records, and returns them to their pool.
func TouchAndRecycle(fetches kgo.Fetches) (sum uint64) {
	fetches.EachPartition(func(partition kgo.FetchTopicPartition) {
		for _, it := range partition.Records {
			sum += Checksum(it)
			it.Recycle()
		}
	})
	return sum
}

// Checksum is what each client adds up for a record.
func Checksum(it *kgo.Record) uint64 {
	return uint64(it.Offset+it.Timestamp.UnixMilli()) + touch(it.Key) + touch(it.Value) + uint64(len(it.Headers))
}

func touch(field []byte) uint64 {
	return uint64(len(field)) + uint64(field[0])
}

// Number parses an argument.
func Number(text string) int {
	value, err := strconv.Atoi(text)
	Check(err)
	return value
}

// CPUNanos is the CPU time of this process so far.
func CPUNanos() int64 {
	var usage syscall.Rusage
	Check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}

// Check ends the program if there is an error.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
