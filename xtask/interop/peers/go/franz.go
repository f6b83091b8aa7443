package main

import (
	"context"
	"errors"
	"log"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

func franzClient(opts options, more ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(more,
		kgo.SeedBrokers(opts.brokers...),
		kgo.ClientID(opts.clientID),
		kgo.MetadataMinAge(250*time.Millisecond),
		kgo.WithLogger(kgo.BasicLogger(os.Stderr, kgo.LogLevelInfo, nil)),
	)...)
}

func franzGroupOptions(opts options, report *reporter) ([]kgo.Opt, error) {
	on := func(event string) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, topics map[string][]int32) {
			report.partitions(event, topics[opts.topic]...)
		}
	}
	group := []kgo.Opt{
		kgo.ConsumerGroup(opts.group),
		kgo.ConsumeTopics(opts.topic),
		kgo.SessionTimeout(opts.sessionTimeout),
		kgo.HeartbeatInterval(opts.heartbeat),
		kgo.RebalanceTimeout(opts.rebalanceTimeout),
		kgo.FetchMaxWait(500 * time.Millisecond),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsAssigned(on("partitions_assigned")),
		kgo.OnPartitionsRevoked(on("partitions_revoked")),
		kgo.OnPartitionsLost(on("partitions_revoked")),
	}
	assignor := opts.assignor
	if opts.protocol == "consumer" {
		assignor = opts.remoteAssignor
		group = append(group, kgo.ServerSideBalancer())
	}
	balancer, err := choose("assignor", assignor, map[string]kgo.GroupBalancer{
		"RangeAssignor":             kgo.RangeBalancer(),
		"RoundRobinAssignor":        kgo.RoundRobinBalancer(),
		"StickyAssignor":            kgo.StickyBalancer(),
		"CooperativeStickyAssignor": kgo.CooperativeStickyBalancer(),
		"range":                     kgo.RangeBalancer(),
		"uniform":                   kgo.CooperativeStickyBalancer(),
	})
	if opts.instanceID != "" {
		group = append(group, kgo.InstanceID(opts.instanceID))
	}
	if opts.resetPolicy == "latest" {
		group = append(group, kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()))
	}
	if opts.readCommitted {
		group = append(group, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	return append(group, kgo.Balancers(balancer)), err
}

func franzConsume(ctx context.Context, opts options, report *reporter) error {
	group, err := franzGroupOptions(opts, report)
	if err != nil {
		return err
	}
	client, err := franzClient(opts, group...)
	if err != nil {
		return err
	}
	defer client.CloseAllowingRebalance()
	for ctx.Err() == nil {
		fetches := client.PollRecords(ctx, 500)
		for _, failure := range fetches.Errors() {
			if errors.Is(failure.Err, kerr.FencedInstanceID) || errors.Is(failure.Err, kerr.UnreleasedInstanceID) {
				return failure.Err
			}
			log.Print(failure.Err)
		}
		var done []*kgo.Record
		fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
			if count := report.consumed(fromFranz(fetched.Records)); count > 0 {
				done = append(done, fetched.Records[count-1])
			}
		})
		if len(done) > 0 {
			franzCommit(client, done)
		}
		client.AllowRebalance()
	}
	return nil
}

func franzCommit(client *kgo.Client, done []*kgo.Record) {
	var offsets []fields
	for _, last := range done {
		offsets = append(offsets, fields{"topic": last.Topic, "partition": last.Partition, "offset": last.Offset + 1})
	}
	event := fields{"offsets": offsets, "success": true}
	if err := client.CommitRecords(context.Background(), done...); err != nil {
		event["success"], event["error"] = false, err.Error()
	}
	emit("offsets_committed", event)
}

func fromFranz(fetched []*kgo.Record) (records []record) {
	for _, each := range fetched {
		headers := [][2]*string{}
		for _, header := range each.Headers {
			headers = append(headers, [2]*string{&header.Key, text(header.Value)})
		}
		records = append(records, record{
			each.Partition, each.Offset, each.Timestamp.UnixMilli(), text(each.Key), text(each.Value), headers,
		})
	}
	return records
}

func franzProduce(opts options) error {
	codec, err := choose("compression", opts.compression, map[string]kgo.CompressionCodec{
		"none":   kgo.NoCompression(),
		"gzip":   kgo.GzipCompression(),
		"snappy": kgo.SnappyCompression(),
		"lz4":    kgo.Lz4Compression(),
		"zstd":   kgo.ZstdCompression(),
	})
	if err != nil {
		return err
	}
	client, err := franzClient(opts,
		kgo.DefaultProduceTopic(opts.topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(codec),
		kgo.ProducerLinger(50*time.Millisecond),
		kgo.UnknownTopicRetries(100),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	err = readRecords(func(next record) {
		out := &kgo.Record{
			Partition: next.Partition, Timestamp: time.UnixMilli(next.Timestamp),
			Key: raw(next.Key), Value: raw(next.Value),
		}
		for _, header := range next.Headers {
			out.Headers = append(out.Headers, kgo.RecordHeader{Key: *header[0], Value: raw(header[1])})
		}
		client.Produce(context.Background(), out, func(sent *kgo.Record, err error) {
			if err != nil {
				log.Fatal(err)
			}
			emitSent(sent.Partition, sent.Offset, sent.Value)
		})
	})
	return errors.Join(err, client.Flush(context.Background()))
}
