// franz-go as a client of the share group's case, with its records and buffers pooled.
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"os"

	"bench/common"

	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	ahead := flag.Bool("ahead", false, "fetch while the last poll's records are read")
	flag.Parse()
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		options := []kgo.Opt{
			kgo.SeedBrokers(flag.Arg(0)),
			kgo.ConsumeTopics(flag.Arg(1)),
			kgo.ShareGroup(input.Text()),
			kgo.ShareMaxRecords(int32(common.Number(flag.Arg(3)))),
			kgo.ShareMaxRecordsStrict(),
			kgo.WithPools(&common.Pools{}),
		}
		if *ahead {
			options = append(options, kgo.MaxConcurrentFetches(1))
		}
		client, err := kgo.NewClient(options...)
		common.Check(err)
		result := consume(client, common.Number(flag.Arg(2)))
		client.Close()
		fmt.Println(result)
	}
}

// Each poll accepts the records of the one before it.
func consume(client *kgo.Client, count int) string {
	var sum uint64
	var cpu int64
	for left := count; left > 0; {
		fetches := client.PollFetches(context.Background())
		common.Check(fetches.Err())
		if left == count {
			cpu = common.CPUNanos()
		}
		left -= fetches.NumRecords()
		sum += common.TouchAndRecycle(fetches)
	}
	client.MarkAcks(kgo.AckAccept)
	common.Check(client.FlushAcks(context.Background()))
	return fmt.Sprint(common.CPUNanos()-cpu, sum)
}
