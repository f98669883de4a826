package server

// UrgentWaits reports whether a hold, or news for one, is queued.
func (s *Server) UrgentWaits() bool { return len(s.lanes[urgent]) > 0 }
