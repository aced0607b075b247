// Spends its time in two levels of inlined calls.
package main

var sink uint64

func scramble(value uint64) uint64 {
	return value / (sink | 3) / (value>>40 | 1) // scramble's line
}

func mix(value uint64) {
	sink += scramble(value) // mix's line
}

//go:noinline
func crunch(turns uint64) {
	for i := uint64(0); i < turns; i++ {
		mix(i * 0x9e3779b97f4a7c15) // crunch's line
	}
}

func main() {
	for round := 0; round < 3; round++ {
		crunch(3000000)
	}
}
