package retry

import (
	"net"
	"time"
)

// Watch returns a connection that fails once no byte has moved either way for some time, so that a slow transfer goes on and a stalled transfer ends.
func Watch(conn net.Conn, timeout time.Duration) net.Conn { return watchedConn{conn, timeout} }

type watchedConn struct {
	net.Conn
	timeout time.Duration
}

func (c watchedConn) Read(buffer []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout)) // if the connection is closed, the read says so
	return c.Conn.Read(buffer)
}

func (c watchedConn) Write(data []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Write(data)
}
