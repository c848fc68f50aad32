package main

import (
	"sort"
	"strconv"
	"sync"
)

func mix(x int) int {
	return x/(x%7+9) + 12345678901 // hot line
}

//go:noinline
func leaf(x int) int {
	return mix(x) + 1
}

//go:noinline
func compute(depth int) int {
	if depth > 0 {
		return compute(depth-1) + 1
	}
	x := 0
	for i := 0; i < 20_000_000; i++ {
		x += leaf(x)
	}
	return x
}

// Keeps the collector and the scheduler busy, which run on other stacks.
func allocate() {
	for round := 0; round < 10; round++ {
		var words []string
		for i := 0; i < 100_000; i++ {
			words = append(words, strconv.Itoa(i*7919%100_003))
		}
		sort.Strings(words)
	}
}

func main() {
	var group sync.WaitGroup
	group.Go(allocate)
	group.Go(func() { compute(50) })
	group.Wait()
}
