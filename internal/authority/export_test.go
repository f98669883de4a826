package authority

// Looks returns how often the queue has worked out what a waiter waits for.
func (a *Authority) Looks() int { return a.queue.looks }
