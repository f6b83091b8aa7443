// Package sampler is a peer's side of the benchmark's line protocol.
package sampler

import (
	"bufio"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"
)

// Serve answers each number on standard input with the time of so many operations and a checksum.
func Serve(operation func() uint64) {
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		repeats, err := strconv.Atoi(input.Text())
		if err != nil {
			log.Fatal(err)
		}
		var checksum uint64
		start := time.Now()
		for range repeats {
			checksum = operation()
		}
		fmt.Println(time.Since(start).Nanoseconds(), checksum)
	}
}
