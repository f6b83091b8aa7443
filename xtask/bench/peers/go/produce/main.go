// franz-go as a client of the producing cases, with its records reused.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"bench/common"

	"github.com/twmb/franz-go/pkg/kgo"
)

var spare = sync.Pool{New: func() any { return new(kgo.Record) }}

func main() {
	file, err := os.ReadFile(os.Args[3])
	common.Check(err)
	size, err := strconv.Atoi(os.Args[4])
	common.Check(err)
	values := slices.Collect(slices.Chunk(file, size))
	codec := kgo.NoCompression()
	if os.Args[5] == "lz4" {
		codec = kgo.Lz4Compression()
	}
	for {
		var count, batch, buffer, linger int
		_, err := fmt.Scanln(&count, &batch, &buffer, &linger)
		if errors.Is(err, io.EOF) {
			return
		}
		common.Check(err)
		client, err := kgo.NewClient(
			kgo.SeedBrokers(os.Args[1]),
			kgo.DefaultProduceTopic(os.Args[2]),
			kgo.ProducerBatchCompression(codec),
			kgo.ProducerBatchMaxBytes(int32(batch)),
			kgo.MaxBufferedRecords(buffer/size),
			kgo.ProducerLinger(time.Duration(linger)*time.Millisecond),
		)
		common.Check(err)
		common.Check(client.ProduceSync(context.Background(), record(values[0])).FirstErr())
		if linger == 0 {
			fmt.Println(latency(client, values, count))
		} else {
			fmt.Println(cost(client, values, count))
		}
		client.Close()
	}
}

func record(value []byte) *kgo.Record {
	it := spare.Get().(*kgo.Record)
	*it = kgo.Record{Key: value[:8], Value: value}
	return it
}

func recycle(it *kgo.Record, err error) {
	common.Check(err)
	spare.Put(it)
}

func cost(client *kgo.Client, values [][]byte, count int) int64 {
	start := common.CPUNanos()
	for i := range count {
		client.Produce(context.Background(), record(values[i%len(values)]), recycle)
	}
	common.Check(client.Flush(context.Background()))
	return common.CPUNanos() - start
}

func latency(client *kgo.Client, values [][]byte, count int) int64 {
	start, times := time.Now(), make([]int64, count)
	for i := range count {
		time.Sleep(time.Until(start.Add(time.Duration(i) * time.Millisecond)))
		sent := time.Now()
		common.Check(client.ProduceSync(context.Background(), record(values[i%len(values)])).FirstErr())
		times[i] = time.Since(sent).Nanoseconds()
	}
	slices.Sort(times)
	return times[count*99/100]
}
