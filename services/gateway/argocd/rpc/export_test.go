package rpc

import "time"

// SetPatience shortens the wait for a client that has stopped reading.
func (s *Server) SetPatience(patience time.Duration) { s.patience = patience }
