// franz-go's GroupTransactSession as a client of the copying cases, with its records pooled.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"bench/common"

	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	for {
		var output string
		var count, size int
		var fetch, batch int32
		_, err := fmt.Scanln(&output, &count, &size, &fetch, &batch)
		if errors.Is(err, io.EOF) {
			return
		}
		common.Check(err)
		session, err := kgo.NewGroupTransactSession(
			kgo.SeedBrokers(os.Args[1]),
			kgo.ConsumeTopics(os.Args[2]),
			kgo.ConsumerGroup(output),
			kgo.FetchIsolationLevel(kgo.ReadCommitted()),
			kgo.FetchMaxPartitionBytes(fetch),
			kgo.WithPools(&common.Pools{}),
			kgo.TransactionalID(output),
			kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.ProducerBatchCompression(kgo.NoCompression()),
			kgo.ProducerBatchMaxBytes(batch),
			// The default is 20 ms, and the markers take about one.
			kgo.ConcurrentTransactionsBackoff(2*time.Millisecond),
		)
		common.Check(err)
		copies := make([]kgo.Record, size)
		transact(session, output, copies)
		cpu, start := common.CPUNanos(), time.Now()
		for range count / size {
			transact(session, output, copies)
		}
		result := fmt.Sprint(common.CPUNanos()-cpu, time.Since(start).Nanoseconds())
		session.Close()
		fmt.Println(result)
	}
}

// An input is recycled once its copy has been written, since the two share their bytes.
var inputs []*kgo.Record

func transact(session *kgo.GroupTransactSession, output string, copies []kgo.Record) {
	ctx := context.Background()
	common.Check(session.Begin())
	for inputs = inputs[:0]; len(inputs) < len(copies); {
		fetches := session.PollRecords(ctx, len(copies)-len(inputs))
		common.Check(fetches.Err())
		fetches.EachPartition(func(partition kgo.FetchTopicPartition) {
			inputs = append(inputs, partition.Records...)
		})
	}
	for i, it := range inputs {
		copies[i] = kgo.Record{Topic: output, Partition: it.Partition, Key: it.Key, Value: it.Value}
		session.Produce(ctx, &copies[i], written)
	}
	committed, err := session.End(ctx, kgo.TryCommit)
	common.Check(err)
	if !committed {
		log.Fatal("a transaction was aborted")
	}
	for _, it := range inputs {
		it.Recycle()
	}
}

func written(_ *kgo.Record, err error) { common.Check(err) }
