package main

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"sync"
	"time"
)

type fields = map[string]any

// record is one line of a producer's input, and what a consumer reports. Nil stands for null.
type record struct {
	Partition int32        `json:"partition"`
	Offset    int64        `json:"offset"`
	Timestamp int64        `json:"record_timestamp"`
	Key       *string      `json:"key"`
	Value     *string      `json:"value"`
	Headers   [][2]*string `json:"headers"`
}

func text(bytes []byte) *string {
	if bytes == nil {
		return nil
	}
	return new(string(bytes))
}

func raw(text *string) []byte {
	if text == nil {
		return nil
	}
	return []byte(*text)
}

// emit prints an event in a single write, so goroutines do not mix their lines.
func emit(name string, event fields) {
	event["timestamp"], event["name"] = time.Now().UnixMilli(), name
	if err := json.NewEncoder(os.Stdout).Encode(event); err != nil {
		log.Fatal(err)
	}
}

func emitSent(partition int32, offset int64, value []byte) {
	emit("producer_send_success", fields{"partition": partition, "offset": offset, "value": text(value)})
}

// readRecords calls send for each record on standard input.
func readRecords(send func(record)) error {
	input := json.NewDecoder(os.Stdin)
	for {
		var next record
		if err := input.Decode(&next); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		send(next)
	}
}

// reporter prints a consumer's events and keeps it to --max-messages.
type reporter struct {
	opts         options
	limitReached func()
	mutex        sync.Mutex
	count        int
}

func (r *reporter) partitions(event string, partitions ...int32) {
	list := []fields{}
	for _, partition := range partitions {
		list = append(list, fields{"topic": r.opts.topic, "partition": partition})
	}
	emit(event, fields{"partitions": list})
}

// consumed reports records of one partition, and returns how many were within the limit.
func (r *reporter) consumed(records []record) int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if left := r.opts.maxMessages - r.count; r.opts.maxMessages >= 0 && len(records) >= left {
		records = records[:left]
		defer r.limitReached()
	}
	if len(records) == 0 {
		return 0
	}
	r.count += len(records)
	for _, each := range records {
		if r.opts.verbose {
			emit("record_data", fields{
				"topic": r.opts.topic, "partition": each.Partition, "offset": each.Offset,
				"key": each.Key, "value": each.Value,
				"record_timestamp": each.Timestamp, "headers": each.Headers,
			})
		}
	}
	emit("records_consumed", fields{"count": len(records), "partitions": []fields{{
		"topic": r.opts.topic, "partition": records[0].Partition, "count": len(records),
		"minOffset": records[0].Offset, "maxOffset": records[len(records)-1].Offset,
	}}})
	return len(records)
}
