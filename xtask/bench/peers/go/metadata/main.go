// Reads and walks the Metadata v12 response in a file, without copying its strings.
package main

import (
	"log"
	"os"

	"bench/sampler"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func main() {
	body, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	sampler.Serve(func() uint64 { return walk(body) })
}

func walk(body []byte) uint64 {
	response := kmsg.MetadataResponse{Version: 12}
	if err := response.UnsafeReadFrom(body); err != nil {
		log.Fatal(err)
	}
	var sum int32
	for i := range response.Topics {
		topic := &response.Topics[i]
		sum += int32(len(*topic.Topic)) + int32(topic.TopicID[0])
		for j := range topic.Partitions {
			p := &topic.Partitions[j]
			sum += int32(p.ErrorCode) + p.Partition + p.Leader + p.LeaderEpoch
			sum += total(p.Replicas) + total(p.ISR) + total(p.OfflineReplicas)
		}
	}
	return uint64(sum)
}

func total(nodes []int32) (sum int32) {
	for _, node := range nodes {
		sum += node
	}
	return sum
}
