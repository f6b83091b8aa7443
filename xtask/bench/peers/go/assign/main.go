// Runs one of franz-go's balancers on the group in a file, from blobs to blobs.
package main

import (
	"encoding/binary"
	"log"
	"os"
	"slices"
	"strings"

	"bench/sampler"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func main() {
	file, err := os.ReadFile(os.Args[2])
	check(err)
	number := func() int32 {
		value := int32(binary.BigEndian.Uint32(file))
		file = file[4:]
		return value
	}
	next := func() []byte {
		length := number()
		bytes := file[:length]
		file = file[length:]
		return bytes
	}
	partitions, topicCount, memberCount := number(), number(), number()
	topics := map[string]int32{}
	for range topicCount {
		topics[string(next())] = partitions
	}
	var members []kmsg.JoinGroupResponseMember
	for range memberCount {
		id := string(next())
		members = append(members, kmsg.JoinGroupResponseMember{MemberID: id, ProtocolMetadata: next()})
	}
	slices.SortFunc(members, func(a, b kmsg.JoinGroupResponseMember) int { return strings.Compare(a.MemberID, b.MemberID) })

	balancer := kgo.CooperativeStickyBalancer()
	if os.Args[1] == "range" {
		balancer = kgo.RangeBalancer()
	}
	assigned := count(assign(balancer, members, topics))
	sampler.Serve(func() uint64 {
		assign(balancer, members, topics)
		return assigned
	})
}

func assign(balancer kgo.GroupBalancer, members []kmsg.JoinGroupResponseMember, topics map[string]int32) []kmsg.SyncGroupRequestGroupAssignment {
	group, _, err := balancer.MemberBalancer(members)
	check(err)
	plan, err := group.(kgo.GroupMemberBalancerOrError).BalanceOrError(topics)
	check(err)
	return plan.IntoSyncAssignment()
}

func count(shares []kmsg.SyncGroupRequestGroupAssignment) (assigned uint64) {
	for _, share := range shares {
		topics, err := kgo.ParseConsumerSyncAssignment(share.MemberAssignment)
		check(err)
		for _, partitions := range topics {
			assigned += uint64(len(partitions))
		}
	}
	return assigned
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
