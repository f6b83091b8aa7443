// franz-go as a client of the consuming cases, with its records and buffers pooled.
package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"bench/common"

	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		group, bytes, _ := strings.Cut(input.Text(), " ")
		client, err := kgo.NewClient(
			kgo.SeedBrokers(os.Args[1]),
			kgo.ConsumeTopics(os.Args[2]),
			kgo.ConsumerGroup(group),
			kgo.FetchMaxPartitionBytes(int32(number(bytes))),
			kgo.WithPools(&common.Pools{}),
		)
		common.Check(err)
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
		common.Check(fetches.Err())
		if left == count {
			cpu, start = common.CPUNanos(), time.Now()
		}
		fetches.EachPartition(func(partition kgo.FetchTopicPartition) {
			for _, it := range partition.Records {
				sum += uint64(it.Offset+it.Timestamp.UnixMilli()) + touch(it.Key) + touch(it.Value) + uint64(len(it.Headers))
				it.Recycle()
			}
			left -= len(partition.Records)
		})
	}
	return fmt.Sprint(common.CPUNanos()-cpu, time.Since(start).Nanoseconds(), sum)
}

func touch(field []byte) uint64 {
	return uint64(len(field)) + uint64(field[0])
}

func number(text string) int {
	value, err := strconv.Atoi(text)
	common.Check(err)
	return value
}
