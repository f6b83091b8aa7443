// Reads the uncompressed batches in a file with kmsg, which is franz-go's fastest way.
package main

import (
	"encoding/binary"
	"hash/crc32"
	"log"
	"os"

	"bench/sampler"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func main() {
	bytes, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	sampler.Serve(func() uint64 { return decode(bytes) })
}

func decode(bytes []byte) (sum uint64) {
	var batch kmsg.RecordBatch
	var record kmsg.Record
	for len(bytes) > 0 {
		size := 12 + int(binary.BigEndian.Uint32(bytes[8:]))
		if err := batch.UnsafeReadFrom(bytes[:size]); err != nil {
			log.Fatal(err)
		}
		if crc32.Checksum(bytes[21:size], castagnoli) != uint32(batch.CRC) {
			log.Fatal("wrong CRC")
		}
		for rest := batch.Records; len(rest) > 0; {
			length, used := binary.Varint(rest)
			end := used + int(length)
			if err := record.UnsafeReadFrom(rest[:end]); err != nil {
				log.Fatal(err)
			}
			rest = rest[end:]
			sum += uint64(batch.FirstOffset + int64(record.OffsetDelta))
			sum += uint64(batch.FirstTimestamp + record.TimestampDelta64)
			sum += touch(record.Key) + touch(record.Value) + uint64(len(record.Headers))
		}
		bytes = bytes[size:]
	}
	return sum
}

func touch(field []byte) uint64 {
	return uint64(len(field)) + uint64(field[0])
}
