package main

import (
	"context"
	"errors"
	"log"
	"os"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

func saramaConfig(opts options) *sarama.Config {
	sarama.Logger = log.New(os.Stderr, "", log.Lmicroseconds)
	config := sarama.NewConfig()
	config.ClientID = opts.clientID
	config.Version = sarama.V3_6_0_0
	config.Metadata.Retry.Max = 40
	return config
}

func saramaConsume(ctx context.Context, opts options, report *reporter) error {
	if opts.protocol != "classic" {
		return errors.New("sarama speaks only the classic protocol")
	}
	strategy, err := choose("assignor", opts.assignor, map[string]sarama.BalanceStrategy{
		"RangeAssignor":             sarama.NewBalanceStrategyRange(),
		"RoundRobinAssignor":        sarama.NewBalanceStrategyRoundRobin(),
		"StickyAssignor":            sarama.NewBalanceStrategySticky(),
		"CooperativeStickyAssignor": sarama.NewBalanceStrategyCooperativeSticky(),
	})
	if err != nil {
		return err
	}
	config := saramaConfig(opts)
	group := &config.Consumer.Group
	group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{strategy}
	group.Rebalance.Timeout = opts.rebalanceTimeout
	group.Rebalance.Retry.Backoff = 250 * time.Millisecond
	group.Rebalance.Retry.Max = 40
	group.Session.Timeout = opts.sessionTimeout
	group.Heartbeat.Interval = opts.heartbeat
	group.InstanceId = opts.instanceID
	config.Consumer.Offsets.AutoCommit.Enable = false
	if opts.resetPolicy == "earliest" {
		config.Consumer.Offsets.Initial = sarama.OffsetOldest
	}
	if opts.readCommitted {
		config.Consumer.IsolationLevel = sarama.ReadCommitted
	}
	member, err := sarama.NewConsumerGroup(opts.brokers, opts.group, config)
	if err != nil {
		return err
	}
	for err == nil && ctx.Err() == nil {
		err = member.Consume(ctx, []string{opts.topic}, saramaHandler{report})
	}
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	return errors.Join(err, member.Close())
}

// saramaHandler reports partitions one claim at a time, which suits eager and cooperative groups
// alike. It reports no commits, as sarama does not say how they ended.
type saramaHandler struct{ report *reporter }

func (h saramaHandler) Setup(sarama.ConsumerGroupSession) error {
	h.report.partitions("partitions_assigned")
	return nil
}

func (saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (h saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	h.report.partitions("partitions_assigned", claim.Partition())
	defer h.report.partitions("partitions_revoked", claim.Partition())
	for first := range claim.Messages() {
		records := []record{fromSarama(first)}
		for range len(claim.Messages()) {
			records = append(records, fromSarama(<-claim.Messages()))
		}
		if count := h.report.consumed(records); count > 0 {
			session.MarkOffset(claim.Topic(), claim.Partition(), records[count-1].Offset+1, "")
			session.Commit()
		}
	}
	return nil
}

func fromSarama(message *sarama.ConsumerMessage) record {
	headers := [][2]*string{}
	for _, header := range message.Headers {
		headers = append(headers, [2]*string{text(header.Key), text(header.Value)})
	}
	return record{
		message.Partition, message.Offset, message.Timestamp.UnixMilli(),
		text(message.Key), text(message.Value), headers,
	}
}

func saramaProduce(opts options) error {
	config := saramaConfig(opts)
	if err := config.Producer.Compression.UnmarshalText([]byte(opts.compression)); err != nil {
		return err
	}
	config.Producer.Partitioner = sarama.NewManualPartitioner
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Flush.Frequency = 50 * time.Millisecond
	config.Producer.Return.Successes = true
	config.Net.MaxOpenRequests = 1
	producer, err := sarama.NewAsyncProducer(opts.brokers, config)
	if err != nil {
		return err
	}
	var results sync.WaitGroup
	results.Go(func() {
		for sent := range producer.Successes() {
			emitSent(sent.Partition, sent.Offset, sent.Value.(sarama.ByteEncoder))
		}
	})
	results.Go(func() {
		for failure := range producer.Errors() {
			log.Fatal(failure)
		}
	})
	err = readRecords(func(next record) {
		out := &sarama.ProducerMessage{
			Topic: opts.topic, Partition: next.Partition, Timestamp: time.UnixMilli(next.Timestamp),
			Key: sarama.ByteEncoder(raw(next.Key)), Value: sarama.ByteEncoder(raw(next.Value)),
		}
		for _, header := range next.Headers {
			out.Headers = append(out.Headers, sarama.RecordHeader{Key: raw(header[0]), Value: raw(header[1])})
		}
		producer.Input() <- out
	})
	producer.AsyncClose()
	results.Wait()
	return err
}
