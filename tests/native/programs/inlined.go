// inner and bits.Reverse are both inlined in outer and compiled out of line.
package main

import "math/bits"

var sink uint
var pointers = []func(uint) uint{inner, bits.Reverse}

func inner(n uint) uint {
	return bits.Reverse(n * 3)
}

//go:noinline
func outer(n uint) {
	sink = inner(n)
}

func main() {
	outer(pointers[sink](sink))
}
