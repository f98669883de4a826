package server

import "time"

// fullPolls is for how many polls a disk counts as full after it was last found so. A
// ledger in PostgreSQL has no reserve to take again, so only time shows that it has room.
const fullPolls = 10

// foundDiskFull notes that a commit did not fit, or that the reserve could not be taken again.
func (s *Server) foundDiskFull() { s.fullAt.Store(new(time.Now())) }

// DiskFull reports whether the ledger's disk has just been found full.
func (s *Server) DiskFull() bool {
	at := s.fullAt.Load()
	return at != nil && time.Since(*at) < fullPolls*s.cfg.Poll
}
