// Computes in one goroutine while another collects garbage, which preempts it with SIGURG.
package main

import (
	"runtime"
	"time"
)

//go:noinline
func compute(iterationCount int) (sum int) {
	for i := 0; i < iterationCount; i++ {
		sum += i ^ sum>>3
	}
	return sum
}

func main() {
	go func() {
		for {
			runtime.GC()
			time.Sleep(20 * time.Millisecond)
		}
	}()
	compute(400_000_000)
}
