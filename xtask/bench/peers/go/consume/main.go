// franz-go as a client of the consuming cases, with its records and buffers pooled.
package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"
	"time"

	"bench/common"

	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		group, bytes, _ := strings.Cut(input.Text(), " ")
		options := []kgo.Opt{
			kgo.SeedBrokers(os.Args[1]),
			kgo.ConsumeTopics(os.Args[2]),
			kgo.ConsumerGroup(group),
			kgo.FetchMaxPartitionBytes(int32(common.Number(bytes))),
			kgo.WithPools(&common.Pools{}),
		}
		if dir, isSet := os.LookupEnv("BENCH_CERTIFICATES"); isSet {
			options = append(options, kgo.DialTLSConfig(mutualTLS(dir)))
		}
		client, err := kgo.NewClient(options...)
		common.Check(err)
		result := consume(client, common.Number(os.Args[3]))
		client.Close()
		fmt.Println(result)
	}
}

func mutualTLS(dir string) *tls.Config {
	authority, err := os.ReadFile(dir + "/ca.crt")
	common.Check(err)
	own, err := tls.LoadX509KeyPair(dir+"/client.crt", dir+"/client.key")
	common.Check(err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{own}}
}

func consume(client *kgo.Client, count int) string {
	var sum uint64
	var cpu int64
	var start time.Time
	for left := count; left > 0; {
		fetches := client.PollFetches(context.Background())
		common.Check(fetches.Err())
		if left == count {
			cpu, start = common.CPUNanos(), time.Now()
		}
		left -= fetches.NumRecords()
		sum += common.TouchAndRecycle(fetches)
	}
	return fmt.Sprint(common.CPUNanos()-cpu, time.Since(start).Nanoseconds(), sum)
}
