// Writes Go's own profiles of itself: cpu.pprof and heap.pprof.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"time"
)

var sink uint64
var kept [][]byte

func scramble(value uint64) uint64 {
	return value / (sink | 3)
}

//go:noinline
func crunch() {
	for end := time.Now().Add(300 * time.Millisecond); time.Now().Before(end); {
		for i := uint64(0); i < 100000; i++ {
			sink += scramble(i * 0x9e3779b97f4a7c15)
		}
	}
}

//go:noinline
func hoard() {
	for i := 0; i < 100; i++ {
		kept = append(kept, make([]byte, 1<<16))
	}
}

func main() {
	runtime.MemProfileRate = 4096
	cpu, _ := os.Create("cpu.pprof")
	heap, _ := os.Create("heap.pprof")
	pprof.StartCPUProfile(cpu)
	crunch()
	hoard()
	pprof.StopCPUProfile()
	runtime.GC()
	pprof.WriteHeapProfile(heap)
}
