// franz-go as a client of the cases with live traffic, with its records and buffers pooled.
package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"bench/common"

	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	lock sync.Mutex
	// Four numbers for each record.
	arrivals []uint64
)

func main() {
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		group, protocol, _ := strings.Cut(input.Text(), " ")
		stay, leave := context.WithCancel(context.Background())
		var follower sync.WaitGroup
		follower.Go(func() { follow(stay, group, protocol) })
		answer()
		for input.Scan() && input.Text() != "leave" {
			answer()
		}
		leave()
		follower.Wait()
		answer()
	}
}

func answer() {
	lock.Lock()
	taken := arrivals
	arrivals = nil
	lock.Unlock()
	fmt.Println(strings.Trim(fmt.Sprint(taken), "[]"))
}

func follow(stay context.Context, group, protocol string) {
	options := []kgo.Opt{
		kgo.SeedBrokers(strings.Split(os.Args[1], ",")...),
		kgo.ConsumeTopics(os.Args[2]),
		kgo.ConsumerGroup(group),
		kgo.FetchMaxWait(500 * time.Millisecond),
		kgo.WithPools(&common.Pools{}),
	}
	heartbeat := kgo.HeartbeatInterval(100 * time.Millisecond)
	session := kgo.SessionTimeout(6 * time.Second)
	switch protocol {
	case "range":
		options = append(options, heartbeat, session, kgo.Balancers(kgo.RangeBalancer()))
	case "cooperative-sticky":
		options = append(options, heartbeat, session, kgo.Balancers(kgo.CooperativeStickyBalancer()))
	case "consumer":
		options = append(options, kgo.ServerSideBalancer())
	}
	client, err := kgo.NewClient(options...)
	common.Check(err)
	defer client.Close()
	for {
		fetches := client.PollFetches(stay)
		fetches.EachRecord(note)
		if stay.Err() != nil {
			return
		}
		common.Check(fetches.Err())
	}
}

func note(it *kgo.Record) {
	lock.Lock()
	arrivals = append(arrivals, uint64(it.Partition), uint64(it.Offset), uint64(time.Now().UnixNano()), common.Checksum(it))
	lock.Unlock()
	it.Recycle()
}
