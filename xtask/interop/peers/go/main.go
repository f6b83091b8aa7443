// Command peers runs franz-go or sarama as a consumer with the flags and events of Kafka's
// VerifiableConsumer, or as a producer of the records on its standard input.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"
)

type options struct {
	brokers          []string
	topic            string
	group            string
	protocol         string
	remoteAssignor   string
	assignor         string // a Java class name without its package
	instanceID       string
	resetPolicy      string
	compression      string
	clientID         string
	maxMessages      int
	verbose          bool
	readCommitted    bool
	sessionTimeout   time.Duration
	heartbeat        time.Duration
	rebalanceTimeout time.Duration
}

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: peers franz-go|sarama consume|produce FLAGS")
	}
	opts, err := parseOptions(os.Args[3:])
	if err != nil {
		log.Fatal(err)
	}
	switch role := os.Args[1] + " " + os.Args[2]; role {
	case "franz-go consume":
		err = consume(opts, franzConsume)
	case "sarama consume":
		err = consume(opts, saramaConsume)
	case "franz-go produce":
		err = franzProduce(opts)
	case "sarama produce":
		err = saramaProduce(opts)
	default:
		err = fmt.Errorf("unknown role %q", role)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// consume frames a client's run with the events of start-up and shutdown.
func consume(opts options, run func(context.Context, options, *reporter) error) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	emit("startup_complete", fields{})
	err := run(ctx, opts, &reporter{opts: opts, limitReached: stop})
	if err != nil {
		emit("fatal_error", fields{"error": err.Error()})
	}
	emit("shutdown_complete", fields{})
	return err
}

func parseOptions(args []string) (options, error) {
	opts := options{clientID: "go", heartbeat: 3 * time.Second, rebalanceTimeout: time.Minute}
	flags := flag.NewFlagSet("peers", flag.ExitOnError)
	brokers := flags.String("bootstrap-server", "", "H:P[,H:P]")
	assignor := flags.String("assignment-strategy", "RangeAssignor", "Java's class name")
	session := flags.Int("session-timeout", 45000, "milliseconds")
	config := flags.String("command-config", "", "a file of NAME=VALUE lines")
	flags.StringVar(&opts.topic, "topic", "", "the topic")
	flags.StringVar(&opts.group, "group-id", "", "the group")
	flags.StringVar(&opts.protocol, "group-protocol", "classic", "classic or consumer")
	flags.StringVar(&opts.remoteAssignor, "group-remote-assignor", "uniform", "uniform or range")
	flags.StringVar(&opts.instanceID, "group-instance-id", "", "for static membership")
	flags.StringVar(&opts.resetPolicy, "reset-policy", "earliest", "earliest or latest")
	flags.StringVar(&opts.compression, "compression", "none", "the producer's codec")
	flags.IntVar(&opts.maxMessages, "max-messages", -1, "stop after so many records")
	flags.BoolVar(&opts.verbose, "verbose", false, "print each record")
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	if *brokers == "" || opts.topic == "" {
		return opts, errors.New("--bootstrap-server and --topic are required")
	}
	if opts.resetPolicy != "earliest" && opts.resetPolicy != "latest" {
		return opts, fmt.Errorf("unsupported reset policy %q", opts.resetPolicy)
	}
	opts.brokers = strings.Split(*brokers, ",")
	opts.assignor = (*assignor)[strings.LastIndex(*assignor, ".")+1:]
	opts.sessionTimeout = time.Duration(*session) * time.Millisecond
	if *config == "" {
		return opts, nil
	}
	text, err := os.ReadFile(*config)
	if err != nil {
		return opts, err
	}
	for _, line := range strings.Fields(string(text)) {
		name, value, _ := strings.Cut(line, "=")
		if err := opts.set(name, value); err != nil {
			return opts, err
		}
	}
	return opts, nil
}

func (opts *options) set(name, value string) error {
	durations := map[string]*time.Duration{
		"heartbeat.interval.ms": &opts.heartbeat,
		"max.poll.interval.ms":  &opts.rebalanceTimeout,
		"session.timeout.ms":    &opts.sessionTimeout,
	}
	switch {
	case name == "client.id":
		opts.clientID = value
	case name == "isolation.level":
		opts.readCommitted = value == "read_committed"
	case durations[name] != nil:
		ms, err := strconv.Atoi(value)
		*durations[name] = time.Duration(ms) * time.Millisecond
		return err
	default:
		return fmt.Errorf("unsupported property %q", name)
	}
	return nil
}

// choose looks up the option `what` among those that a client supports.
func choose[T any](what, name string, choices map[string]T) (T, error) {
	choice, ok := choices[name]
	if !ok {
		return choice, fmt.Errorf("unsupported %s %q", what, name)
	}
	return choice, nil
}
