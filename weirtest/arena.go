package weirtest

// An arena keeps many small byte strings in few blocks. Unlike one growing slice, it never copies
// them again.
type arena struct{ block []byte }

func (a *arena) copyOf(data []byte) []byte {
	const smallest, largest = 512, 64 << 10
	if len(data) > cap(a.block)-len(a.block) {
		a.block = make([]byte, 0, max(min(2*cap(a.block), largest), smallest, len(data)))
	}
	start := len(a.block)
	a.block = append(a.block, data...)
	return a.block[start:len(a.block):len(a.block)]
}
