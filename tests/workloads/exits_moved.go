// Eight goroutines each make 5 calls, in which their stacks grow and they change threads. One call
// of each panics.
package main

import (
	"fmt"
	"runtime"
	"sync"
	"time"
)

type Job struct{ done int }

//go:noinline
func grow(depth int) int {
	var pad [200]int
	pad[depth] = depth
	if depth == 0 {
		time.Sleep(5 * time.Millisecond)
		runtime.Gosched()
		return 0
	}
	return grow(depth-1) + pad[depth]
}

//go:noinline
func (job *Job) Run(round int) int {
	job.done += grow(20)
	if round == 2 {
		panic("the third round")
	}
	return -round
}

func attempt(job *Job, round int) {
	defer func() { _ = recover() }()
	job.Run(round)
}

func main() {
	var group sync.WaitGroup
	jobs := make([]Job, 8)
	for i := range jobs {
		group.Add(1)
		go func(job *Job) {
			defer group.Done()
			for round := 0; round < 5; round++ {
				attempt(job, round)
			}
		}(&jobs[i])
	}
	group.Wait()
	fmt.Println("result", jobs[0].done+jobs[7].done)
}
