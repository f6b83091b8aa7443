// franz-go as a client of the consuming cases, with its records and buffers pooled.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

type pools struct{ records, bytes sync.Pool }

func take[T any](pool *sync.Pool, size int) []T {
	if spare, ok := pool.Get().(*[]T); ok && cap(*spare) >= size {
		return (*spare)[:size]
	}
	return make([]T, size)
}

func (p *pools) GetRecords(n int) []kgo.Record   { return take[kgo.Record](&p.records, n) }
func (p *pools) PutRecords(spare []kgo.Record)   { p.records.Put(&spare) }
func (p *pools) PutDecompressBytes(spare []byte) { p.bytes.Put(&spare) }
func (p *pools) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte {
	return take[byte](&p.bytes, 20<<10)[:0]
}

func main() {
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		group, bytes, _ := strings.Cut(input.Text(), " ")
		client, err := kgo.NewClient(
			kgo.SeedBrokers(os.Args[1]),
			kgo.ConsumeTopics(os.Args[2]),
			kgo.ConsumerGroup(group),
			kgo.FetchMaxPartitionBytes(int32(number(bytes))),
			kgo.WithPools(&pools{}),
		)
		check(err)
		result := consume(client, number(os.Args[3]))
		client.Close()
		fmt.Println(result)
	}
}

func consume(client *kgo.Client, count int) string {
	var sum uint64
	var cpu int64
	var start time.Time
	for left := count; left > 0; {
		fetches := client.PollFetches(context.Background())
		check(fetches.Err())
		if left == count {
			cpu, start = cpuNanos(), time.Now()
		}
		fetches.EachPartition(func(partition kgo.FetchTopicPartition) {
			for _, it := range partition.Records {
				sum += uint64(it.Offset+it.Timestamp.UnixMilli()) + touch(it.Key) + touch(it.Value) + uint64(len(it.Headers))
				it.Recycle()
			}
			left -= len(partition.Records)
		})
	}
	return fmt.Sprint(cpuNanos()-cpu, time.Since(start).Nanoseconds(), sum)
}

func touch(field []byte) uint64 {
	return uint64(len(field)) + uint64(field[0])
}

func cpuNanos() int64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func number(text string) int {
	value, err := strconv.Atoi(text)
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
