package fence

// Pool is a number of rows and documents that grants may change between them.
type Pool struct {
	// Epoch is that of the grant that brought the pool. Its descendants draw on it too.
	Epoch Epoch `json:"epoch"`
	Rows  int64 `json:"rows"`
}

// Budget is the pools that one grant draws on, followed by zero ones. Each change counts against
// all of them. There is room for a pool of the grant's own, and for one of each ancestor.
type Budget [5]Pool

// Pools returns the pools that are not zero.
func (b Budget) Pools() []Pool {
	n := 0
	for n < len(b) && b[n] != (Pool{}) {
		n++
	}
	return b[:n]
}
